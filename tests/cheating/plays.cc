#include "tests/cheating/plays.h"

#include "core/fixed_point.h"
#include "privacy/exact/curator.h"
#include "protocols/exact/engine.h"
#include "protocols/exact/maths/inputs.h"
#include "protocols/exact/maths/sampling.h"
#include "protocols/layer_formats.h"
#include "runtime/collect/statistics.h"
#include "runtime/generate/shared_decoder.h"
#include "tests/models/fixtures/tiny_decoders.h"
#include "tests/models/fixtures/tiny_models.h"

namespace tercet::test::cheating {
namespace {

using exact::Bits;
using exact::ExactEngine;
using exact::Number;

/// It is no whole number of bytes, so that fields straddle them.
constexpr int kRing = 37;
constexpr RecordLayout kLayout = {.tokens = 2, .labels = true};

Number weights(Seat& seat, std::size_t count) {
  const auto [own, next] = seat.components(Kind::weights, count, 12);
  Device& device = seat.actor.device();
  return exact::weight_share(seat.protocol, seat.peers.self(), device,
                             {device.upload_words(own), device.upload_words(next)});
}

Bits conjunctions(Seat& seat) {
  const exact::Function pairs = {"pairs", [](exact::Circuit& circuit, const exact::Wires& bits) {
                                   exact::Wires out;
                                   for (std::size_t i = 0; i < bits.size(); i += 2)
                                     out.push_back(circuit.both(bits[i], bits[i + 1]));
                                   return out;
                                 }};
  return seat.scheme().evaluate(pairs, {into_planes(seat.actor.device(), seat.input(128, 64).parts, 6)});
}

Model smallest(ModelCard card) {
  card.config = {.vocabulary = 5, .max_tokens = 4, .width = 4, .layers = 1, .heads = 2, .hidden_width = 3};
  Model model = {std::move(card)};
  fill_and_prove(model);
  return model;
}

std::array<BatchShare, kParties> share_record() {
  return share_batch(one_record(std::array{3, 1}));
}

std::array<PromptShare, kParties> share_word(int id) {
  return share_prompt(prompt_to_continue({id}, 2, {.temperature = 1}, id));
}

}  // namespace

void multiply_elements(Seat& seat) {
  const Number both = seat.input(72, 16);
  seat.deliver(seat.scheme().product(both.slice(0, 36), both.slice(36, 36), kRing), kRing);
}

void multiply_by_weights(Seat& seat) {
  const Number x = seat.input(12, 16);
  seat.deliver(seat.scheme().multiply(x, weights(seat, 12), {1, 6, 6, 2}, 64), 64);
}

void multiply_two_rows(Seat& seat) {
  const Number both = seat.input(24, 16);
  seat.deliver(seat.scheme().multiply(both.slice(0, 8), both.slice(8, 16), {2, 2, 4, 2}, kRing), kRing);
}

void and_then_compose(Seat& seat) {
  seat.deliver(compose_unsigned(seat.scheme(), conjunctions(seat), kRing), kRing);
}

void and_bits(Seat& seat) {
  conjunctions(seat);
  seat.scheme().verify();
}

void shake_hands_and_multiply(Seat& seat) {
  seat.keys = agree_on_keys(seat.peers, {.request = "test"});
  multiply_elements(seat);
}

void look_up_embeddings(Seat& seat) {
  const Number ids = seat.input(2, 64);
  seat.deliver(look_up_rows(seat.scheme(), ids, weights(seat, std::size_t{3} * 7), 7, kRing), kRing);
}

void truncate(Seat& seat) {
  const exact::Fixed x = {{seat.input(64, 14).parts, 17}, {16, 8}};
  seat.deliver(round(seat.scheme(), x, {11, 3}, kRing).number, kRing);
}

void attend(Seat& seat) {
  const NumberPlan& plan = smallest_encoder().card.plan;
  const std::string name = std::ranges::find_if(plan.tensors, [](const auto& each) {
                             return each.first.ends_with(".context");
                           })->first;
  const AttentionFormats formats = attention_formats(plan, name);
  const exact::SharedWeights none;
  ExactEngine engine(seat.scheme(), none, plan);
  const Shape shape = {1, 3, 2};
  const auto tensor = [&](const Format& format) {
    return ExactEngine::wrap(shape, {seat.input(shape.size(), format.fraction), format});
  };
  const std::array inputs = {tensor(formats.query), tensor(formats.key), tensor(formats.value)};
  seat.actor.release(engine.deliver(
      engine.attention(inputs[0], inputs[1], inputs[2], {1, engine.all_present({1, 3, 1})}, name)));
}

void sample_token(Seat& seat) {
  const exact::Fixed logits = {seat.input(4 * std::size_t{6}, 10), {14, 8}};
  seat.deliver(sample(seat.scheme(), logits, {.temperature = 0.8, .top_k = 3}, seat.input(4, 64)),
               index_bits(6));
}

void release_labels(Seat& seat) {
  const ModelCard& card = smallest_encoder().card;
  const auto read = [&](std::size_t /*first*/, std::size_t count) {
    return seat.components(Kind::record, count * record_words(card, kLayout), 8);
  };
  const privacy::Computation computation =
      summarise({card, kLayout, 5, read}, {privacy::Statistic::labels, {1, 1e-5}}, seat.actor.device(), {},
                seat.protocol);
  seat.actor.release(computation.run(seat.peers, seat.keys));
}

const Model& smallest_encoder() {
  static const Model kModel = smallest({.tasks = {Task::classify}, .labels = {"a", "b", "c", "d"}});
  return kModel;
}

const Model& smallest_decoder() {
  static const Model kModel =
      smallest({.decoder = DecoderConfig{.key_heads = 1, .head_width = 2}, .tasks = {Task::generate}});
  return kModel;
}

StagedModel::StagedModel(const Stage& stage, const ModelCard& card, const Tensors& tensors) {
  for (const Protocol protocol : {Protocol::aby3, Protocol::replicated}) {
    for (int party = 0; party < kParties; ++party) {
      const std::vector<TensorShare>& own = tensors.at(party);
      std::size_t next = 0;
      models_[{protocol, party}] = std::make_shared<SharedModel>(
          card, party, stage.device(party),
          [&] { return next == own.size() ? std::nullopt : std::optional(own[next++]); }, LinkKind::lan,
          protocol);
    }
  }
}

Play StagedModel::classify() const {
  return [this, batch = share_record()](Seat& seat) {
    seat.actor.release(of(seat)->run(seat.peers, "test", Task::classify, batch.at(seat.peers.self())));
  };
}

Play StagedModel::contribute() const {
  return [this, batch = share_record()](Seat& seat) {
    auto [own, next] = of(seat)->contribute(seat.peers, "test", kLayout, batch.at(seat.peers.self()));
    if (result_copies(seat.protocol) == 2) own.insert(own.end(), next.begin(), next.end());
    seat.actor.release({privacy::kReleaseRing, 0, std::move(own)});
  };
}

Play StagedModel::generate() const {
  return [this, prompt = share_word(1)](Seat& seat) {
    SharedDecoder decoder(of(seat), seat.peers, "test", 1);
    decoder.join(0, prompt.at(seat.peers.self()));
    for (int token = 0; token < 2; ++token) seat.actor.release(decoder.step(std::array{Word{0}}).at(0).share);
  };
}

Play StagedModel::pair_requests(std::array<std::uint64_t, kParties> told) const {
  return [this, told, prompt = share_word(1)](Seat& seat) {
    const int party = seat.peers.self();
    SharedDecoder decoder(of(seat), seat.peers, "test", 1);
    decoder.join(0, prompt.at(party), concat("request ", told.at(party)));
    seat.actor.conduct.items.clear();
    seat.actor.release(decoder.step(std::array{Word{0}}).at(0).share);
  };
}

Play StagedModel::follow_schedule(std::array<std::uint64_t, kParties> told) const {
  return [this, told, prompts = std::array{share_word(1), share_word(4)}](Seat& seat) {
    const int party = seat.peers.self();
    const std::array<Word, 2> both = {0, 1};
    SharedDecoder decoder(of(seat), seat.peers, "test", both.size());
    for (const Word id : both) decoder.join(id, prompts.at(id).at(party));
    decoder.step(both);
    seat.actor.conduct.items.clear();
    seat.actor.release(decoder.step(std::array{told.at(party)}).at(0).share);
  };
}

}  // namespace tercet::test::cheating
