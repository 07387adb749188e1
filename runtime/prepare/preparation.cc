#include "runtime/prepare/preparation.h"

#include <algorithm>

#include "protocols/masked/masked_engine.h"
#include "protocols/meter/meter.h"
#include "runtime/encode/shared_model_state.h"

namespace tercet {
namespace {

constexpr int kLeader = 0;

/// Party 0 names a preparation in a message of a greeting's size, which it sends before its greeting. A
/// greeting starts with a random nonce, so it is never taken for one.
constexpr std::string_view kOfferTag = "tercet prepared request offer 1 ";
static_assert(kOfferTag.size() == sizeof(Digest) &&
              kOfferTag.size() + Preparation::kIdBytes <= kHandshakeBytes);

/// A channel on top of a request's own, which counts what passes.
class Relay : public Channel {
 public:
  explicit Relay(Peers& peers) : peers_(peers) {}

  void send(int to, SharedBytes message, std::uint32_t /*round*/) override {
    peers_.send(to, std::move(message), Phase::online);
  }

  std::uint32_t receive(int from, std::span<std::byte> message) override {
    peers_.receive(from, message);
    return 0;
  }

  void throttle(int to) override { peers_.throttle(to); }

 private:
  Peers& peers_;
};

/// For a handshake: it takes party 0's offer out of the way.
class OfferReader final : public Relay {
 public:
  OfferReader(Peers& peers, std::string& id) : Relay(peers), id_(id) {}

  std::uint32_t receive(int from, std::span<std::byte> message) override {
    Relay::receive(from, message);
    const std::string_view text(reinterpret_cast<const char*>(message.data()), message.size());
    if (from != kLeader || !text.starts_with(kOfferTag)) return 0;
    id_ = text.substr(kOfferTag.size(), Preparation::kIdBytes);
    return Relay::receive(from, message);
  }

 private:
  std::string& id_;
};

/// For an evaluator whose helper has run already.
class Replay final : public Relay {
 public:
  Replay(Peers& peers, masked::Dealings& dealings) : Relay(peers), dealings_(dealings) {}

  std::uint32_t receive(int from, std::span<std::byte> message) override {
    if (from != masked::kHelper) return Relay::receive(from, message);
    dealings_.take(message, threads_);
    return 0;
  }

 private:
  masked::Dealings& dealings_;
  ThreadPool threads_;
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

/// Those that the encoder's forward pass looks up: for the ids, and for any type ids.
std::vector<std::string> embedding_tables(const ModelConfig& config) {
  std::vector<std::string> tables = {"embeddings.words"};
  if (config.token_types > 0) tables.emplace_back("embeddings.types");
  return tables;
}

std::string describe(const RequestShape& shape) {
  return concat("prepare 1 ", task_name(shape.task), " ", shape.records, " ", shape.tokens, " ");
}

}  // namespace

struct Preparation::Held {
  std::string id;
  Task task;
  Agenda agenda;  ///< What its handshake confirmed.
  std::uint64_t sent_bytes = 0;

  // An evaluator's.
  std::optional<PairKeys> keys;
  std::optional<masked::Dealings> dealings;

  // The helper's. The blocks only stand for the result's size.
  ResultShare result;
  std::vector<std::shared_ptr<std::byte>> blocks;
};

Preparation::Preparation(const SharedModel& model, Peers& peers, std::string id, const RequestShape& shape,
                         const masked::BlockSource& blocks) {
  const SharedModel::State& state = *model.state_;
  const ModelCard& card = state.card;
  check_request(card, shape.task, shape.records, shape.tokens);
  ensure(id.size() == kIdBytes, "a preparation's id has the wrong size");
  Agenda agenda = state.agenda(describe(shape) + id, {});
  held_ = std::make_unique<Held>(Held{std::move(id), shape.task, std::move(agenda)});
  PairKeys keys = agree_on_keys(peers, held_->agenda);

  if (peers.self() == masked::kHelper) {
    const std::size_t result_bytes =
        shape.records * card.outputs_per_record(shape.task, shape.tokens) * sizeof(Word);
    held_->blocks.resize(divide_up(result_bytes, masked::kDealingBlockBytes));
    std::ranges::generate(held_->blocks, blocks);

    masked::Dealer dealer(peers);
    Peers alone(masked::kHelper, dealer);
    const std::unique_ptr<Device> device = state.device->fork();
    masked::Session session(alone, *device, std::move(keys), state.link);
    const Shape ids = {static_cast<std::size_t>(shape.records), static_cast<std::size_t>(shape.tokens), 1};
    held_->result = state.run(session, shape.task, [&](masked::MaskedEngine& engine) {
      return engine.resume(engine.hold_nothing(ids, embedding_tables(card.config)));
    });
    dealer.finish();
  } else {
    held_->keys = std::move(keys);
    held_->dealings.emplace(peers, blocks);
  }
  held_->sent_bytes = peers.traffic().bytes;
}

Preparation::~Preparation() = default;

Preparation::Outcome Preparation::serve(const SharedModel& model, Peers& peers, std::string_view context,
                                        Task task, const BatchShare& batch, const Take& take, Meter* meter) {
  const SharedModel::State& state = *model.state_;
  const Agenda agenda = state.agenda(context, task, batch);
  // A preparation is made for a mean of all tokens.
  const bool may_suit = batch.pooled_from == 0;
  std::unique_ptr<Preparation> taken = peers.self() == kLeader && may_suit ? take("") : nullptr;
  std::string id = taken ? taken->held_->id : "";
  if (taken) offer(peers, id);

  OfferReader reader(peers, id);
  Peers greeting(peers.self(), reader);
  PairKeys keys = agree_on_keys(greeting, agenda);
  if (peers.self() != kLeader && !id.empty()) taken = take(id);

  const auto suits = [&](const Agenda& made_for) {
    const Agenda needed = state.agenda(describe({task, batch.records, batch.tokens}) + id, {});
    return may_suit && made_for.request == needed.request && made_for.weights == needed.weights;
  };
  if (id.empty() || !all_hold(peers, taken && suits(taken->held_->agenda))) {
    taken.reset();
    ResultShare share = state.run(peers, std::move(keys), task, batch, meter);
    return {std::move(share), peers.traffic()};
  }
  ResultShare share = taken->use(model, peers, std::move(keys), batch, meter);
  const Traffic& now = peers.traffic();
  return {std::move(share), {taken->held_->sent_bytes + now.bytes, now.bytes, now.rounds}, true};
}

ResultShare Preparation::use(const SharedModel& model, Peers& peers, PairKeys fresh_keys,
                             const BatchShare& batch, Meter* meter) {
  const SharedModel::State& state = *model.state_;
  const std::unique_ptr<Device> device = Meter::watch(meter, state.device->fork());
  masked::HeldInputs inputs;
  {
    const Meter::Operation operation(meter, "embed");
    masked::Session lookups(peers, *device, std::move(fresh_keys), state.link);
    masked::MaskedEngine engine(lookups, state.weights, state.card.plan);
    lookups.in_bulk([&] { inputs = engine.hold(batch, embedding_tables(state.card.config)); });
  }
  if (!held_->keys || !held_->dealings) return std::move(held_->result);

  masked::Dealings& dealings = *held_->dealings;
  PairKeys keys = std::move(*held_->keys);
  Replay replay(peers, dealings);
  Peers evaluators(peers.self(), replay);
  masked::Session session(evaluators, *device, std::move(keys), state.link);
  ResultShare result = state.run(
      session, held_->task, [&](masked::MaskedEngine& engine) { return engine.resume(std::move(inputs)); },
      meter);
  ensure(dealings.empty(), "a request left some of its dealings unused");
  return result;
}

}  // namespace tercet
