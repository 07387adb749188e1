#include "models/graph/operations.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/error.h"

namespace tercet {
namespace {

using Models = Operation::Models;
using Tensors = std::vector<TensorInfo>;

constexpr std::size_t kMostReach = 1 << 12;

bool has_model_width(const Site& at) {
  return std::cmp_equal(at.node.width, at.card.config.width);
}

Tensors table(const Site& at, int rows, WeightUse use = WeightUse::table) {
  return {{at.node.name + ".weight", static_cast<std::size_t>(rows), at.node.width, use}};
}

/// The row that each token's id selects.
Operation words() {
  return {.name = "words",
          .inputs = 0,
          .gives = RowKind::token,
          .fits = [](const Site& at) { return at.node.name == kWordsName && has_model_width(at); },
          .weights = [](const Site& at) { return table(at, at.card.config.vocabulary); },
          .apply =
              [](const Application& at) {
                return at.engine.embed(at.step != nullptr ? at.step->ids : at.batch->ids, at.node.name);
              }};
}

/// The row that each token's type id selects.
Operation types() {
  return {.name = "types",
          .inputs = 0,
          .models = Models::encoders,
          .gives = RowKind::token,
          .fits =
              [](const Site& at) {
                return at.node.name == kTypesName && at.card.config.token_types > 0 && has_model_width(at);
              },
          .weights = [](const Site& at) { return table(at, at.card.config.token_types); },
          .apply = [](const Application& at) { return at.engine.embed(at.batch->type_ids, at.node.name); }};
}

/// The row of each token's position, which in an encoder is public.
Operation positions() {
  return {.name = "positions",
          .inputs = 0,
          .models = Models::encoders,
          .gives = RowKind::token,
          .fits = has_model_width,
          .weights = [](const Site& at) { return table(at, at.card.config.max_tokens, WeightUse::plain); },
          .apply = [](const Application& at) { return at.engine.positions(at.batch->ids, at.node.name); }};
}

/// The same in a decoder, where the padding before a prompt makes positions secret.
Operation slots() {
  return {.name = "slots",
          .inputs = 0,
          .models = Models::decoders,
          .gives = RowKind::token,
          .fits = [](const Site& at) { return !decoder_of(at.card).rotation && has_model_width(at); },
          .weights = [](const Site& at) { return table(at, at.card.config.max_tokens); },
          .apply = [](const Application& at) { return at.engine.embed(at.step->positions, at.node.name); }};
}

Operation linear() {
  return {.name = "linear",
          .options = {"bias"},
          .fits = [](const Site&) { return true; },
          .weights =
              [](const Site& at) {
                Tensors tensors = {
                    {at.node.name + ".weight", at.node.width, at.input_width(0), WeightUse::matrix}};
                if (at.node.bias) tensors.push_back({at.node.name + ".bias", 1, at.node.width});
                return tensors;
              },
          .apply = [](const Application& at) { return at.engine.linear(at.inputs[0], at.node.name); }};
}

Operation scale() {
  return {.name = "scale",
          .options = {"centre"},
          .weights =
              [](const Site& at) {
                Tensors tensors = {{at.node.name + ".gain", 1, at.node.width},
                                   {at.node.name + ".bias", 1, at.node.width}};
                if (at.node.centre) tensors.push_back({at.node.name + ".centre", 1, at.node.width});
                return tensors;
              },
          .apply = [](const Application& at) { return at.engine.scale(at.inputs[0], at.node.name); }};
}

Operation add() {
  return {.name = "add", .inputs = 2, .apply = [](const Application& at) {
            return at.engine.add(at.inputs[0], at.inputs[1], at.node.name);
          }};
}

Operation multiply() {
  return {.name = "multiply", .inputs = 2, .apply = [](const Application& at) {
            return at.engine.multiply(at.inputs[0], at.inputs[1], at.node.name);
          }};
}

Operation norm() {
  return {.name = "norm",
          .options = {"epsilon", "unit", "parts", "cut"},
          .fits =
              [](const Site& at) {
                const Node& node = at.node;
                return node.width == at.input_width(0) && node.parts > 0 &&
                       std::cmp_less_equal(node.parts, at.card.config.heads) &&
                       node.width % node.parts == 0 && node.epsilon >= 0 && node.epsilon <= 1;
              },
          .apply =
              [](const Application& at) {
                const std::size_t width = at.node.width / at.node.parts;
                return at.engine.norm(at.inputs[0],
                                      {at.node.epsilon, at.node.unit ? 1 : std::sqrt(width), at.node.parts},
                                      at.node.name);
              }};
}

Operation activate() {
  return {.name = "activate", .options = {"activation"}, .apply = [](const Application& at) {
            return at.engine.activate(at.inputs[0], at.node.activation, at.node.name);
          }};
}

/// By the card's rotation.
Operation rotate() {
  return {.name = "rotate",
          .models = Models::decoders,
          .gives = RowKind::token,
          .fits =
              [](const Site& at) {
                const DecoderConfig& decoder = decoder_of(at.card);
                return decoder.rotation && at.node.width == at.input_width(0) &&
                       at.node.width % decoder.head_width == 0;
              },
          .apply =
              [](const Application& at) {
                const std::optional<Rotation>& rotation = decoder_of(at.card).rotation;
                if (!rotation) fail(ErrorKind::internal, "a model with no rotation rotates");
                return at.engine.rotate(at.inputs[0], *rotation, at.step->stretches, at.node.name);
              }};
}

bool attention_fits(const Site& at) {
  const std::size_t heads = at.card.config.heads;
  const std::optional<DecoderConfig>& decoder = at.card.decoder;
  const std::size_t queries = decoder ? heads * decoder->head_width : at.card.config.width;
  const std::size_t keys =
      decoder ? static_cast<std::size_t>(decoder->key_heads) * decoder->head_width : queries;
  return at.node.width == queries && at.input_width(0) == queries && at.input_width(1) == keys &&
         at.input_width(2) == keys && at.node.reach <= (decoder ? 0 : kMostReach);
}

Value attend(const Application& at) {
  const std::span<const Value> in = at.inputs;
  const std::size_t heads = at.card.config.heads;
  if (at.step == nullptr)
    return at.engine.attention(in[0], in[1], in[2], {heads, at.batch->present, at.node.reach}, at.node.name);
  const CausalOptions options = {.heads = heads,
                                 .key_heads = static_cast<std::size_t>(decoder_of(at.card).key_heads),
                                 .layer = static_cast<std::size_t>(at.node.layer),
                                 .stretches = at.step->stretches};
  return at.engine.causal_attention(in[0], in[1], in[2], options, at.node.name);
}

/// Of queries, keys and values with the card's heads: over the token's own record, or its sequence so far.
Operation attention() {
  return {.name = "attention",
          .inputs = 3,
          .options = {"reach"},
          .gives = RowKind::token,
          .fits = attention_fits,
          .weights =
              [](const Site& at) {
                const std::size_t heads = at.card.config.heads;
                return at.node.reach == 0 ? Tensors()
                                          : Tensors{{at.node.name + ".bias", heads, 2 * at.node.reach + 1}};
              },
          .apply = attend};
}

Operation first_token() {
  return {.name = "first_token",
          .models = Models::encoders,
          .gives = RowKind::record,
          .apply = [](const Application& at) { return at.engine.first_token(at.inputs[0]); }};
}

Operation mean() {
  return {.name = "mean",
          .models = Models::encoders,
          .gives = RowKind::record,
          .apply = [](const Application& at) {
            return at.engine.mean(at.inputs[0], at.batch->present, at.batch->pooled_from, at.node.name);
          }};
}

Operation clear_padding() {
  return {.name = "clear_padding",
          .models = Models::encoders,
          .gives = RowKind::token,
          .apply = [](const Application& at) {
            return at.engine.clear_padding(at.inputs[0], at.batch->present, at.node.name);
          }};
}

/// The tokens of a step whose logits are needed. A step that needs none ends here.
Operation wanted_tokens() {
  return {
      .name = "wanted_tokens",
      .models = Models::decoders,
      .gives = RowKind::wanted_token,
      .apply = [](const Application& at) { return at.engine.take_tokens(at.inputs[0], at.step->wanted); }};
}

Operation finish() {
  return {.name = "finish",
          .apply = [](const Application& at) { return at.engine.finish(at.inputs[0], at.node.name); }};
}

/// In the order of Op.
const std::vector<Operation>& all_operations() {
  static const std::vector<Operation> kAll = {
      words(),       types(),    positions(),     slots(),         linear(), scale(),
      add(),         multiply(), norm(),          activate(),      rotate(), attention(),
      first_token(), mean(),     clear_padding(), wanted_tokens(), finish()};
  return kAll;
}

}  // namespace

const Operation& operation(Op op) {
  return all_operations().at(static_cast<std::size_t>(op));
}

Op parse_op(std::string_view name) {
  const std::vector<Operation>& all = all_operations();
  const auto found = std::ranges::find(all, name, &Operation::name);
  if (found == all.end()) {
    fail(ErrorKind::bad_input, "the model's graph has the operation \"", name.substr(0, 40),
         "\", which this Tercet does not know. Upgrade Tercet.");
  }
  return static_cast<Op>(found - all.begin());
}

}  // namespace tercet
