// Published decoders through three processes, against transformers (see scripts/make_decoder_references.py)
// and llama.cpp.

#include <iostream>

#include "tests/client/command_test.h"

namespace tercet::test {
namespace {

constexpr double kNearTie = 0.1;
constexpr double kPerplexityTolerance = 0.005;

class Stories : public CommandTest, public testing::WithParamInterface<const char*> {};

TEST_P(Stories, EveryGreedyLineComesOutExactly) {
  const std::filesystem::path file = data_folder() / "stories260K-greedy.jsonl";
  if (!std::filesystem::exists(file)) GTEST_SKIP() << file << " is absent";
  const std::string model = std::string("stories260K") + GetParam() + ".gguf";
  json cases = json::array();
  std::size_t longest = 0;
  std::istringstream lines(read_file(file));
  for (std::string line; std::getline(lines, line);) {
    if (json::parse(line).at("model") != model) continue;
    cases.push_back(json::parse(line));
    longest = std::max(longest, cases.back().at("ids").size());
  }
  ASSERT_FALSE(cases.empty());

  const Words generate = {
      "generate", "--model", data_folder() / model, "--max-tokens", std::to_string(longest), "--input", "-",
      "--column", "prompt"};
  std::vector<Words> places = {{"--clear", "float"}, {"--local"}};
  for (const char* protocol : {"replicated", "aby3", "bgw"}) {
    if (full_run()) places.push_back({"--local", "--protocol", protocol});
  }
  for (const Words& where : places) {
    const std::vector<json> replies = results(generate + where, to_json_lines(cases));
    ASSERT_EQ(replies.size(), cases.size());
    for (std::size_t index = 0; index < cases.size(); ++index) {
      const json& expected = cases[index];
      std::vector<int> ids = replies[index].at("ids");
      const std::string text = replies[index].at("text");
      // A shorter line ends before a near-tie.
      const bool is_whole = expected.at("ids").size() == longest;
      ids.resize(expected.at("ids").size());
      EXPECT_EQ(json(ids), expected.at("ids")) << where.back();
      const std::string expected_text = expected.at("text");
      EXPECT_EQ(is_whole ? text : text.substr(0, expected_text.size()), expected_text);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Files, Stories, testing::Values("", "-Q4_0", "-Q5_1", "-Q8_0"),
                         [](const auto& each) { return *each.param == 0 ? "F32" : each.param + 1; });

class PublishedDecoder : public CommandTest {
 protected:
  void SetUp() override {
    if (!full_run()) GTEST_SKIP() << "takes minutes; run scripts/test.sh --full";
  }

  static json reference(const std::string& name) {
    return read_json(source_folder() / "tests/data/reference" / ("generation-" + name + ".json"));
  }

  std::vector<json> run(const Words& command, const json& expected, const std::string& input = "") {
    std::vector<json> found = results(command + Words{"--local", "--model", expected.at("model")}, input);
    for (const json& object : found) std::cout << object.dump() << '\n';
    std::cout << last_messages.substr(std::min(last_messages.rfind("cost:"), last_messages.size()));
    return found;
  }

  void expect_greedy_text(const json& expected) {
    const json& greedy = expected.at("greedy");
    const std::vector<json> replies =
        run({"generate", "--input", "-", "--column", "prompt", "--max-tokens", "32"}, expected,
            to_json_lines(greedy));
    ASSERT_EQ(replies.size(), greedy.size());
    for (std::size_t index = 0; index < replies.size(); ++index)
      expect_greedy(replies[index], greedy[index], kNearTie);
  }

  void expect_perplexity(const json& expected, int context = 1024, const Words& flags = {}) {
    const std::filesystem::path file = data_folder() / "wikitext2-test-head.txt";
    if (!std::filesystem::exists(file)) GTEST_SKIP() << file << " is absent";
    const json& cases = expected.at("perplexity");
    const auto wanted = std::find_if(cases.begin(), cases.end(),
                                     [&](const json& each) { return each.at("context") == context; });
    ASSERT_NE(wanted, cases.end());
    const json found =
        run(Words{"perplexity", "--input", file, "--context", std::to_string(context), "--windows", "2"} +
                flags,
            expected)
            .at(0);
    EXPECT_EQ(found.at("tokens"), wanted->at("tokens"));
    EXPECT_NEAR(found.at("perplexity").get<double>() / wanted->at("perplexity").get<double>(), 1,
                kPerplexityTolerance);
  }
};

TEST_F(PublishedDecoder, Gpt2GreedyText) {
  expect_greedy_text(reference("gpt2"));
}

TEST_F(PublishedDecoder, SmolLm2GreedyText) {
  expect_greedy_text(reference("smollm2"));
}

TEST_F(PublishedDecoder, Gpt2PerplexityOnWindowsOf1024) {
  expect_perplexity(reference("gpt2"));
}

TEST_F(PublishedDecoder, SmolLm2PerplexityOnWindowsOf1024) {
  expect_perplexity(reference("smollm2"));
}

TEST_F(PublishedDecoder, TheLargerSmolLm2sPerplexityWithBothKindsOfWeights) {
  expect_perplexity(reference("smollm2-360m"), 64);
  expect_perplexity(reference("smollm2-360m"), 64, {"--public-weights"});
}

TEST_F(PublishedDecoder, SmolLm2NamesTheCapitalOfFrance) {
  const json reply =
      run({"chat", "--max-tokens", "24"}, reference("smollm2"), "What is the capital of France?\n").at(0);
  EXPECT_THAT(reply.at("text").get<std::string>(), testing::HasSubstr("Paris"));
}

TEST_F(PublishedDecoder, Gpt2TokenCostsAtMost16MegabytesAnd360Rounds) {
  const json report =
      run({"bench", "model", "--tokens", "128", "--new-tokens", "4", "--repeat", "1"}, reference("gpt2"))
          .at(0);
  EXPECT_EQ(report.at("checked"), true);
  EXPECT_LE(report.at("per_token").at("bytes"), 16'000'000);
  EXPECT_LE(report.at("per_token").at("rounds"), 360);
}

}  // namespace
}  // namespace tercet::test
