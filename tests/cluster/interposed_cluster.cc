#include "tests/cluster/interposed_cluster.h"

namespace tercet::test {
namespace {

class AlteredChannel final : public SessionChannel {
 public:
  AlteredChannel(std::unique_ptr<SessionChannel> inner, Conduct conduct, int number)
      : inner_(std::move(inner)), conduct_(std::move(conduct)), number_(number) {}

  void send(int to, SharedBytes message, std::uint32_t round) override {
    std::vector<std::byte> bytes(message.view().begin(), message.view().end());
    conduct_.message(number_, to, sent_.at(to)++, bytes);
    inner_->send(to, SharedBytes::copy_of(bytes), round);
  }
  std::uint32_t receive(int from, std::span<std::byte> message) override {
    return inner_->receive(from, message);
  }
  void throttle(int to) override { inner_->throttle(to); }
  void check() override { inner_->check(); }
  void finish() override { inner_->finish(); }
  Error abort(const std::exception& error) override { return inner_->abort(error); }

 private:
  std::unique_ptr<SessionChannel> inner_;
  Conduct conduct_;
  int number_;
  std::array<std::size_t, kParties> sent_{};
};

class AlteredCall final : public rpc::ServerCall {
 public:
  AlteredCall(rpc::ServerCall& inner, std::string_view method, const Conduct& conduct)
      : inner_(inner), method_(method), conduct_(conduct) {}

  bool write(const rpc::Pieces& message) override {
    if (!conduct_.reply) return inner_.write(message);
    std::string bytes = joined(message);
    conduct_.reply(method_, bytes);
    return inner_.write({SharedBytes::copy_of(std::as_bytes(std::span(bytes)))});
  }
  bool read(rpc::Pieces& message) override {
    const bool has_come = inner_.read(message);
    if (has_come && conduct_.request) conduct_.request(method_, joined(message));
    return has_come;
  }
  void expect(google::protobuf::MessageLite& message) override {
    inner_.expect(message);
    if (conduct_.request) conduct_.request(method_, message.SerializeAsString());
  }
  [[nodiscard]] const rpc::Identity& caller() const override { return inner_.caller(); }
  [[nodiscard]] bool cancelled() const override { return inner_.cancelled(); }
  void limit_writes(std::chrono::milliseconds patience) override { inner_.limit_writes(patience); }
  void limit_reads(std::chrono::milliseconds patience) override { inner_.limit_reads(patience); }

 private:
  static std::string joined(const rpc::Pieces& message) {
    std::string bytes;
    for (const SharedBytes& piece : message)
      bytes.append(reinterpret_cast<const char*>(piece.data.get()), piece.size);
    return bytes;
  }

  rpc::ServerCall& inner_;
  std::string_view method_;
  const Conduct& conduct_;
};

}  // namespace

rpc::Address add_monitor(PartyConfig& config) {
  do {
    config.monitor = rpc::free_loopback_addresses()[0];
  } while (std::ranges::count(config.parties, *config.monitor, &rpc::Endpoint::address) > 0);
  return *config.monitor;
}

InterposedCluster::InterposedCluster(const std::function<void(PartyConfig&)>& configure,
                                     std::function<Devices(int party)> devices)
    : devices_(std::move(devices)) {
  for (int party = 0; party < kParties; ++party) {
    PartyConfig& config = configs_.at(party) = load_party_config(config_file(party));
    config.device = DeviceChoice::cpu;
    if (configure) configure(config);
    restart(party);
  }
  await_ready();
}

void InterposedCluster::restart(int party) {
  const auto log = [this, party](LogLevel /*level*/, const std::string& line) {
    const std::lock_guard lock(mutex_);
    seats_.at(party).log += line + '\n';
  };
  Interposers interposers = {std::bind_front(&InterposedCluster::wrap, this, party),
                             std::bind_front(&InterposedCluster::serve, this, party)};
  if (devices_) interposers.devices = std::bind_front(devices_, party);
  parties_.at(party).reset();
  parties_.at(party) = std::make_unique<Party>(configs_.at(party), log, std::move(interposers));
}

void InterposedCluster::await_ready() const {
  await_status([] {});
}

void InterposedCluster::set_conduct(int party, Conduct conduct) {
  const std::lock_guard lock(mutex_);
  seats_.at(party).conduct = std::move(conduct);
  seats_.at(party).sessions = 0;
}

std::string InterposedCluster::take_log(int party) {
  const std::lock_guard lock(mutex_);
  return std::exchange(seats_.at(party).log, {});
}

std::unique_ptr<SessionChannel> InterposedCluster::wrap(int party, std::unique_ptr<SessionChannel> channel) {
  const std::lock_guard lock(mutex_);
  Seat& seat = seats_.at(party);
  if (!seat.conduct.message) return channel;
  return std::make_unique<AlteredChannel>(std::move(channel), seat.conduct, seat.sessions++);
}

void InterposedCluster::serve(int party, std::string_view method, rpc::ServerCall& call,
                              const Interposers::Handler& handle) {
  std::unique_lock lock(mutex_);
  const Conduct conduct = seats_.at(party).conduct;
  lock.unlock();
  AlteredCall altered(call, method, conduct);
  conduct.call ? conduct.call(method, [&] { handle(altered); }) : handle(altered);
}

}  // namespace tercet::test
