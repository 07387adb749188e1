#include "runtime/prepare/preparation.h"

#include <algorithm>

#include "models/graph/graph.h"
#include "runtime/encode/requests.h"

namespace tercet {
namespace {

constexpr int kLeader = 0;

/// Party 0 names a preparation in a message of a greeting's size, which it sends before its greeting. A
/// greeting starts with a random nonce, so it is never taken for one.
constexpr std::string_view kOfferTag = "tercet prepared request offer 1 ";
static_assert(kOfferTag.size() == sizeof(Digest) &&
              kOfferTag.size() + Preparation::kIdBytes <= kHandshakeBytes);

/// For a handshake: it takes party 0's offer out of the way.
class OfferReader final : public RelayChannel {
 public:
  OfferReader(Peers& peers, std::string& id) : RelayChannel(peers), id_(id) {}

  std::uint32_t receive(int from, std::span<std::byte> message) override {
    RelayChannel::receive(from, message);
    const std::string_view text(reinterpret_cast<const char*>(message.data()), message.size());
    if (from != kLeader || !text.starts_with(kOfferTag)) return 0;
    id_ = text.substr(kOfferTag.size(), Preparation::kIdBytes);
    return RelayChannel::receive(from, message);
  }

 private:
  std::string& id_;
};

void offer(Peers& peers, std::string_view id) {
  std::string text = concat(kOfferTag, id);
  text.resize(kHandshakeBytes);
  for (const int follower : {1, 2}) {
    peers.send(follower, SharedBytes::copy_of(std::as_bytes(std::span(text))), Phase::online);
  }
}

/// Whether all three hold what was offered. One round.
bool all_hold(Peers& peers, bool held) {
  const std::array<int, 2> others = {next_party(peers.self()), previous_party(peers.self())};
  std::byte answer = held ? std::byte{1} : std::byte{0};
  for (const int other : others) peers.send(other, SharedBytes::copy_of({&answer, 1}), Phase::online);
  for (const int other : others) {
    peers.receive(other, {&answer, 1});
    held = held && answer == std::byte{1};
  }
  return held;
}

FutureRequest future_request(const ModelCard& card, const RequestShape& shape) {
  std::vector<std::string> tables = {kWordsName};
  if (card.config.token_types > 0) tables.emplace_back(kTypesName);
  return {{static_cast<std::size_t>(shape.records), static_cast<std::size_t>(shape.tokens), 1},
          std::move(tables),
          shape.records * card.outputs_per_record(shape.task, shape.tokens),
          [&card, task = shape.task](BackendRun& run, const std::function<Inputs()>& input, Meter* meter) {
            return run_encoder(run, card, task, input, meter);
          }};
}

std::string describe(const RequestShape& shape) {
  return concat("prepare 1 ", task_name(shape.task), " ", shape.records, " ", shape.tokens, " ");
}

}  // namespace

Preparation::Preparation(const SharedModel& model, Peers& peers, std::string id, const RequestShape& shape,
                         const BlockSource& blocks)
    : id_(std::move(id)), agenda_(model.agenda(describe(shape) + id_)) {
  const Preprocessor* preprocessor = backend_of(model.protocol()).preprocessor();
  if (preprocessor == nullptr)
    fail(ErrorKind::refused, protocol_name(model.protocol()), " has no preprocessing");
  check_request(model.card(), shape.task, shape.records, shape.tokens);
  ensure(id_.size() == kIdBytes, "a preparation's id has the wrong size");
  held_ = preprocessor->prepare(model.loaded(), model.setup(peers, agree_on_keys(peers, agenda_)),
                                future_request(model.card(), shape), blocks);
  sent_bytes_ = peers.traffic().bytes;
}

Preparation::Outcome Preparation::serve(const SharedModel& model, Peers& peers, std::string_view context,
                                        Task task, const BatchShare& batch, const Take& take, Meter* meter) {
  const RequestShape shape = {task, batch.records, batch.tokens};
  const Agenda agenda = model.agenda(context, task, batch);
  // A preparation is made for a mean of all tokens.
  const bool may_suit = batch.pooled_from == 0;
  std::unique_ptr<Preparation> taken = peers.self() == kLeader && may_suit ? take("") : nullptr;
  std::string id = taken ? taken->id_ : "";
  if (taken) offer(peers, id);

  OfferReader reader(peers, id);
  Peers greeting(peers.self(), reader);
  const PairKeys keys = agree_on_keys(greeting, agenda);
  if (peers.self() != kLeader && !id.empty()) taken = take(id);

  const auto suits = [&](const Agenda& made_for) {
    const Agenda needed = model.agenda(describe(shape) + id);
    return may_suit && made_for.request == needed.request && made_for.weights == needed.weights;
  };
  if (id.empty() || !all_hold(peers, taken && suits(taken->agenda_))) {
    taken.reset();
    ResultShare share =
        run_encoder(*model.loaded().open(model.setup(peers, keys, meter)), model.card(), task, batch, meter);
    return {std::move(share), peers.traffic()};
  }
  ResultShare share = taken->held_->finish(model.loaded(), model.setup(peers, keys, meter),
                                           future_request(model.card(), shape), batch);
  const Traffic& now = peers.traffic();
  return {std::move(share), {taken->sent_bytes_ + now.bytes, now.bytes, now.rounds}, true};
}

}  // namespace tercet
