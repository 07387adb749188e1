#include "tests/party/memory_schedulers.h"

#include "core/error.h"
#include "tests/models/fixtures/shared_trio.h"
#include "tests/support/eventually.h"

namespace tercet::test {

struct MemorySchedulers::Network : MemoryNetwork {
  std::mutex mutex;
  std::optional<Error> failure;
};

class MemorySchedulers::Session final : public SessionChannel {
 public:
  Session(std::shared_ptr<Network> network, int party, std::function<bool()> cancelled,
          std::function<void()> finished)
      : network_(std::move(network)),
        channel_(network_->channel(party)),
        cancelled_(std::move(cancelled)),
        finished_(std::move(finished)) {}

  void send(int to, SharedBytes message, std::uint32_t round) override {
    check();
    channel_.send(to, std::move(message), round);
  }
  std::uint32_t receive(int from, std::span<std::byte> message) override {
    check();
    return channel_.receive(from, message);
  }
  void throttle(int to) override { channel_.throttle(to); }
  void finish() override { finished_(); }

  void check() override {
    if (cancelled_()) fail(ErrorKind::unavailable, "cancelled");
    const std::lock_guard lock(network_->mutex);
    if (network_->failure) throw Error(*network_->failure);
  }

  Error abort(const std::exception& error) override {
    const auto* known = dynamic_cast<const Error*>(&error);
    const std::lock_guard lock(network_->mutex);
    if (!network_->failure)
      network_->failure = known != nullptr ? *known : Error(ErrorKind::internal, error.what());
    Error first = *network_->failure;
    network_->close();
    return first;
  }

 private:
  std::shared_ptr<Network> network_;
  Channel& channel_;
  std::function<bool()> cancelled_;
  std::function<void()> finished_;
};

MemorySchedulers::MemorySchedulers(const std::array<schedule::Limits, kParties>& limits,
                                   std::size_t backlog_bytes) {
  for (int party = 0; party < kParties; ++party) {
    schedulers_.at(party) = std::make_unique<schedule::Scheduler>(schedule::Scheduler::Options{
        party, limits.at(party), std::bind_front(&MemorySchedulers::open, this, party), backlog_bytes});
  }
}

MemorySchedulers::~MemorySchedulers() {
  for (const auto& scheduler : schedulers_) scheduler->stop();
}

std::unique_ptr<SessionChannel> MemorySchedulers::open(int party, const std::string& id,
                                                       std::function<bool()> cancelled) {
  const bool leads = party == schedule::kLeader;
  const bool batch = id.starts_with("batch");
  if (leads && batch) {
    wait_until([&] { return admitted_ >= hold_until; });
    ++batches;
  }
  const std::lock_guard lock(mutex_);
  std::shared_ptr<Network>& network = networks_[id];
  if (!network) network = std::make_shared<Network>();
  return std::make_unique<Session>(network, party, std::move(cancelled), [this, leads, batch] {
    if (leads && !batch) ++admitted_;
  });
}

std::shared_ptr<const SharedModel> MemorySchedulers::model(int party) const {
  static const auto trio = std::make_shared<const SharedTrio>(*tiny_decoder());
  return {trio, &trio->party(party)};
}

void MemorySchedulers::await_sequences(std::uint64_t count) {
  wait_until([&] {
    return std::all_of(schedulers_.begin(), schedulers_.end(),
                       [&](const auto& scheduler) { return scheduler->use().sequences == count; });
  });
}

MemoryClient::MemoryClient(MemorySchedulers& parties, const std::array<PromptShare, kParties>& shares,
                           bool reading, const schedule::Caller& caller)
    : reads_party_one(reading) {
  static std::atomic<int> requests = 0;
  const std::string id = concat("request ", ++requests);
  for (int party = 0; party < kParties; ++party) {
    const auto deliver = [this, party](const schedule::Delivery& delivery) {
      if (party == 1) wait_until([&] { return reads_party_one || gone[1]; });
      deliveries_.at(party).push_back(delivery);
      if (party == 0) ++results;
      return true;
    };
    const schedule::Request request = {
        id,
        [job = schedule::Request::Job{parties.model(party), shares.at(party), caller}] { return job; },
        {[this, party] { return gone.at(party).load(); }, deliver}};
    ends_.at(party) =
        std::async(std::launch::async, [&parties, party, request] { return parties[party].serve(request); });
  }
}

MemoryClient::~MemoryClient() {
  for (std::atomic<bool>& each : gone) each = true;
}

Tokens MemoryClient::tokens() {
  for (int party = 0; party < kParties; ++party) end(party);
  const std::size_t count = std::min({deliveries_[0].size(), deliveries_[1].size(), deliveries_[2].size()});
  Tokens tokens;
  for (std::size_t index = 0; index < count; ++index) {
    tokens.push_back(reconstruct_token(
        tiny_decoder()->card,
        {deliveries_[0][index].share, deliveries_[1][index].share, deliveries_[2][index].share}));
  }
  return tokens;
}

std::optional<Readings> MemoryClient::readings() {
  return deliveries_[0].at(tokens().size() - 1).readings;
}

std::vector<std::uint64_t> MemoryClient::bytes() {
  std::vector<std::uint64_t> bytes(tokens().size());
  for (const auto& each : deliveries_) {
    for (std::size_t index = 0; index < bytes.size(); ++index) bytes[index] += each[index].traffic.bytes;
  }
  return bytes;
}

std::vector<std::uint32_t> MemoryClient::rounds() {
  std::vector<std::uint32_t> rounds(tokens().size());
  for (std::size_t index = 0; index < rounds.size(); ++index) {
    for (const auto& each : deliveries_) rounds[index] = std::max(rounds[index], each[index].traffic.rounds);
  }
  return rounds;
}

}  // namespace tercet::test
