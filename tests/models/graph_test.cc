// What a party makes of a hostile owner's graph. fuzz/replay/graph_test.cc rewires graphs at random.

#include "models/graph/graph.h"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "core/error.h"
#include "models/graph/forward.h"
#include "tests/models/fixtures/tiny_models.h"
#include "tests/support/errors.h"

namespace tercet::test {
namespace {

using nlohmann::json;

/// A tiny checkpoint's card, to be changed.
class Hostile {
 public:
  explicit Hostile(const char* name) : card(json::parse(card_to_json(read_card(tiny_folder(name)), false))) {}

  [[nodiscard]] std::size_t at(const std::string& name) const {
    const json& nodes = card.at("graph");
    return std::ranges::find_if(nodes, [&](const json& node) { return node.at("name") == name; }) -
           nodes.begin();
  }

  /// Changes a node. Its options are dropped if it gets another operation.
  Hostile& set(const std::string& name, const json& changes) {
    json& node = card.at("graph").at(at(name));
    if (changes.contains("op"))
      node = {{"name", name}, {"inputs", node["inputs"]}, {"width", node["width"]}, {"layer", node["layer"]}};
    node.merge_patch(changes);
    return *this;
  }

  Hostile& read(const std::string& name, const std::vector<std::string>& inputs) {
    json indices = json::array();
    for (const std::string& input : inputs) indices.push_back(at(input));
    return set(name, {{"inputs", indices}});
  }

  /// Puts a node just before `next`, in its layer.
  Hostile& insert(const std::string& next, const std::string& name, const char* op,
                  const std::vector<std::string>& inputs) {
    const std::size_t index = at(next);
    json& nodes = card.at("graph");
    for (json& node : nodes) {
      for (json& input : node.at("inputs")) input = input.get<std::size_t>() + (input >= index ? 1 : 0);
    }
    const json node = {{"op", op}, {"name", name}, {"width", 32}, {"layer", nodes[index]["layer"]}};
    nodes.insert(nodes.begin() + static_cast<std::ptrdiff_t>(index), node);
    return read(name, inputs);
  }

  void expect_refusal(const char* text) const {
    EXPECT_THAT([&] { card_from_json(card.dump()); }, fails_with(ErrorKind::bad_input, text));
  }

  json card;
};

Hostile encoder() {
  return Hostile("bert-classifier");
}
Hostile decoder() {
  return Hostile("qwen3");
}

TEST(HostileGraph, CannotUseWhatAPartyDoesNotKnow) {
  encoder().set("embed.mean", {{"op", "reveal"}}).expect_refusal("operation \"reveal\"");
  encoder().set("embed.mean", {{"axis", 0}}).expect_refusal("field \"axis\"");
  encoder().set("layer.0.mlp.up", {{"cut", true}}).expect_refusal("field \"cut\"");
  encoder().set("layer.0.mlp.hidden", {{"activation", "exp"}}).expect_refusal("activation \"exp\"");
}

TEST(HostileGraph, CannotMixTheSequencesOfAStep) {
  for (const char* op : {"mean", "first_token", "clear_padding"})
    decoder().set("layer.1.wanted", {{"op", op}}).expect_refusal("which a decoder may not have");
  decoder().set("layer.0.attention.context", {{"reach", 2}}).expect_refusal("does not fit");
  // A wanted token's row would meet another token's, perhaps of another sequence.
  decoder()
      .read("layer.1.mlp.sum", {"layer.1.attention.sum", "layer.1.mlp.output"})
      .expect_refusal("cannot read the rows");
}

TEST(HostileGraph, CannotMixRecordsWithTokens) {
  encoder()
      .insert("embed.output", "both", "add", {"embed.mean", "layer.1.mlp.norm"})
      .expect_refusal("cannot read the rows");
  encoder().set("embed.output", {{"op", "mean"}}).expect_refusal("cannot read the rows");
  encoder().set("embed.mean", {{"op", "wanted_tokens"}}).expect_refusal("which an encoder may not have");
}

TEST(HostileGraph, CannotLeaveAPartOfARecycledCacheUnwritten) {
  decoder().set("layer.1.attention.context", {{"layer", 0}}).expect_refusal("the one attention of layer 1");
  decoder()
      .insert("layer.1.attention.norm", "early", "wanted_tokens", {"layer.0.mlp.sum"})
      .expect_refusal("after the wanted tokens");
  decoder().set("layer.0.attention.value", {{"width", 12}}).expect_refusal("does not fit");
}

TEST(HostileGraph, CannotGoRoundACut) {
  const char* cause = "goes round the cut layer.0.attention.norm";
  encoder().read("layer.0.mlp.skip", {"embeddings.norm"}).expect_refusal(cause);
  encoder().read("classify.first", {"layer.0.attention.sum"}).expect_refusal(cause);
  encoder()
      .insert("layer.0.mlp.up", "late", "positions", {})
      .insert("layer.0.mlp.up", "sum", "add", {"late", "layer.0.attention.norm"})
      .read("layer.0.mlp.up", {"sum"})
      .expect_refusal(cause);
  encoder().insert("layer.0.mlp.up", "again", "words", {}).expect_refusal("does not fit");
  encoder().set("layer.0.attention.norm", {{"parts", 2}}).expect_refusal("cannot be a cut");
  encoder().set("layer.0.mlp.norm", {{"cut", true}}).expect_refusal("cannot be a cut");
  decoder().set("layer.0.mlp.norm", {{"cut", true}}).expect_refusal("cannot be a cut");

  const ModelCard uncut =
      card_from_json(encoder().set("layer.0.attention.norm", {{"cut", false}}).card.dump());
  EXPECT_THAT([&] { cut_state(uncut, Task::classify, 0); },
              fails_with(ErrorKind::bad_input, "no cut in layer 0"));
}

TEST(HostileGraph, IsChargedForEveryTokenThatItReadsBeyondACut) {
  EXPECT_TRUE(cut_state(card_from_json(encoder().card.dump()), Task::classify, 1).first_token_only);
  const ModelCard pooling = card_from_json(encoder().set("classify.first", {{"op", "mean"}}).card.dump());
  EXPECT_FALSE(cut_state(pooling, Task::classify, 1).first_token_only);
}

TEST(HostileGraph, MustGiveWhatTheCardPromises) {
  encoder().set("classify.result", {{"name", "other"}}).expect_refusal("no node classify.result");
  encoder()
      .set("classify.output", {{"width", 9}})
      .set("classify.result", {{"width", 9}})
      .expect_refusal("not what a client");
  encoder().set("embed.mean", {{"op", "finish"}}).expect_refusal("not what a client");
  Hostile unit = encoder();
  unit.card["config"]["normalize"] = true;
  unit.expect_refusal("length 1");
}

TEST(HostileGraph, IsBoundedAndWellFormed) {
  encoder().read("layer.0.mlp.up", {"layer.0.mlp.up"}).expect_refusal("of the nodes before it");
  encoder().read("layer.0.mlp.sum", {"layer.0.mlp.skip"}).expect_refusal("must read 2");
  encoder().set("layer.0.mlp.up", {{"width", 1 << 30}}).expect_refusal("from 1 to 64 wide");
  encoder().set("layer.0.mlp.norm", {{"parts", 0}}).expect_refusal("does not fit");
  encoder().set("layer.0.mlp.norm", {{"parts", 32}}).expect_refusal("does not fit");
  encoder().set("layer.0.mlp.norm", {{"epsilon", -1}}).expect_refusal("does not fit");
  encoder().set("layer.0.attention.context", {{"reach", 1 << 30}}).expect_refusal("does not fit");
  encoder().set("layer.0.mlp.up", {{"name", "layer.0.mlp.norm"}}).expect_refusal("two nodes");
  encoder().set("layer.0.mlp.up", {{"name", "up\n\x1b[2J"}}).expect_refusal("small letters");
  encoder()
      .insert("layer.0.mlp.up", "idle", "finish", {"layer.0.attention.norm"})
      .expect_refusal("idle leads to no result");

  Hostile many = encoder();
  for (int i = 0; i < 100; ++i)
    many.insert("layer.0.mlp.up", concat("n", i), "finish", {"layer.0.attention.norm"});
  many.expect_refusal("may have 120");
  Hostile wide = encoder();
  for (int i = 0; i < 50; ++i) {
    wide.insert("layer.0.mlp.output", concat("n", i), "finish", {"layer.0.mlp.hidden"})
        .set(concat("n", i), {{"width", 64}});
  }
  wide.expect_refusal("wide in all");
  encoder()
      .insert("layer.0.mlp.output", "square", "linear", {"layer.0.mlp.hidden"})
      .set("square", {{"width", 64}})
      .expect_refusal("on both sides");
  Hostile hoard = encoder();
  for (int i = 0; i < 9; ++i)
    hoard.insert("layer.0.mlp.up", concat("n", i), "finish", {"layer.0.attention.norm"});
  for (int i = 0; i < 9; ++i) hoard.insert("layer.0.mlp.up", concat("m", i), "finish", {concat("n", i)});
  hoard.expect_refusal("holds more than 8");
}

}  // namespace
}  // namespace tercet::test
