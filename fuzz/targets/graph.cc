// A card from a hostile owner. Whatever graph a party accepts must keep records and sequences apart, and
// leave nothing of the input beyond a cut.

#include "models/graph/graph.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/error.h"
#include "fuzz/graphs.h"
#include "fuzz/target.h"
#include "models/graph/forward.h"
#include "runtime/encode/float_model.h"

namespace tercet::fuzz {
namespace {

using Floats = std::vector<float>;

bool same_bits(std::span<const float> a, std::span<const float> b) {
  return a.size() == b.size() && std::memcmp(a.data(), b.data(), a.size_bytes()) == 0;
}

bool same_second_halves(const Floats& a, const Floats& b) {
  return same_bits(std::span(a).subspan(a.size() / 2), std::span(b).subspan(b.size() / 2));
}

void check_cut(ReferenceEngine& engine, const ModelCard& card, Task task, int layer, const Inputs& one,
               const Inputs& other) {
  const std::size_t tokens = cut_state(card, task, layer).first_token_only ? 1 : one.ids.shape().tokens;
  const auto constant = [&](const Value& state) {
    ensure(state.shape() == Shape{2, tokens, static_cast<std::size_t>(card.config.width)},
           "a cut is not what is charged for");
    return engine.input(state.shape(), Floats(state.shape().size(), 1));
  };
  const Cut cut = {layer, constant, one.present};
  ensure(same_bits(engine.output(forward(engine, card, task, one, &cut)),
                   engine.output(forward(engine, card, task, other, &cut))),
         "the input reached a result round a cut");
}

void check_encoder(ReferenceEngine& engine, const ModelCard& card) {
  // Only the first record differs.
  const Inputs one = engine.input({2, 2, {0, 0, 1, 0}, {0, 0, 0, 0}, {2, 2}});
  const int type = card.config.token_types > 1 ? 1 : 0;
  const Inputs other = engine.input({2, 2, {1, 1, 1, 0}, {type, type, 0, 0}, {1, 2}});
  for (const Task task : card.tasks) {
    const Floats result = engine.output(forward(engine, card, task, one));
    ensure(result.size() == 2 * card.outputs_per_record(task, 2),
           "a result is not of the size that the card says");
    ensure(same_second_halves(result, engine.output(forward(engine, card, task, other))),
           "one record changed another's result");
    for (const Node& node : graph_of(card).nodes) {
      if (node.cut) check_cut(engine, card, task, node.layer, one, other);
    }
  }
}

void check_decoder(ReferenceEngine& engine, const ModelCard& card) {
  // Two sequences, whose first step wants no logits. The second step fails unless that filled every cache.
  const auto logits_beside = [&](std::int32_t id) {
    const std::array caches = {engine.new_cache(), engine.new_cache()};
    const auto step = [&](std::int32_t slot, std::span<const std::size_t> wanted) {
      const auto first = static_cast<std::size_t>(slot);
      const std::array<Stretch, 2> stretches = {{{caches[0].get(), first, 1}, {caches[1].get(), first, 1}}};
      return decode(
          engine, card,
          {engine.input(std::array{id, slot}), engine.input(std::array{slot, slot}), stretches, wanted});
    };
    step(0, {});
    const std::optional<Value> logits = step(1, std::array<std::size_t, 2>{0, 1});
    return logits ? engine.output(*logits) : Floats();
  };
  const Floats logits = logits_beside(0);
  ensure(std::cmp_equal(logits.size(), 2 * card.config.vocabulary), "there are not two rows of logits");
  ensure(same_second_halves(logits, logits_beside(1)), "one sequence changed another's logits");
}

void run(const Input& input) {
  for (const Part& part : input) {
    const ModelCard card = card_from_json(part.content);
    const std::string written = card_to_json(card);
    ensure(card_to_json(card_from_json(written)) == written, "a card changed in being sent on");
    const auto is_large = [](const TensorInfo& tensor) { return tensor.rows * tensor.columns > 1 << 12; };
    if (card.config.max_tokens < 2 || std::ranges::any_of(list_tensors(card), is_large)) continue;
    const Model model = with_weights(card);
    const FloatModel floats(model, DeviceChoice::cpu);
    card.decoder ? check_decoder(floats.engine(), card) : check_encoder(floats.engine(), card);
  }
}

std::vector<Input> seeds() {
  std::vector<Input> inputs;
  for (const ModelCard& card : small_graphs()) inputs.push_back({{"card", card_to_json(card)}});
  return inputs;
}

}  // namespace

const Target graph = {run, seeds};

}  // namespace tercet::fuzz
