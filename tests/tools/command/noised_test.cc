#include <numeric>

#include "tests/tools/command/trial_cluster.h"

namespace tercet::test {
namespace {

using testing::DoubleNear;
using testing::HasSubstr;
using testing::Not;
using testing::Pointwise;

/// dp-accounting's sigma at epsilon 1 and delta 1e-5, for a sensitivity of 2 and three samples.
constexpr double kDeviation = 3.730631635 * 2 * 1.7320508;

Words at_epsilon(const std::string& epsilon) {
  return {"--epsilon", epsilon, "--delta", "1e-5"};
}

json first_reference() {
  return read_json(tiny() + "/expected.json").at("records").at(0);
}

using NoisedRequest = TrialCluster;

TEST_F(NoisedRequest, HasTheNoiseThatItStates) {
  results(share + admin + with_embed);
  const std::vector<json> found =
      results(Words{"embed", "--clip", "1", "--pad-to", "4", "--batch-tokens", "32"} + at_epsilon("1") +
              films + Words(20, "a"));
  ASSERT_EQ(found.size(), 20);
  double squares = 0;
  for (const json& result : found) {
    const std::vector<double> values = numbers(result.at("embedding"));
    squares += std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
  }
  const json& privacy = found.back().at("privacy");
  EXPECT_EQ(found.back().at("row"), 20);
  EXPECT_EQ(privacy.at("epsilon"), 1);
  EXPECT_EQ(privacy.at("delta"), 1e-5);
  EXPECT_GE(privacy.at("noise_std"), kDeviation);
  EXPECT_LE(privacy.at("noise_std"), kDeviation * 1.002) << "more than rounding up explains";
  EXPECT_NEAR(std::sqrt(squares / (20 * 32)) / kDeviation, 1, 0.18);  // Over six standard errors.
  EXPECT_NE(found[0].at("embedding"), found[1].at("embedding"));
}

TEST_F(NoisedRequest, EveryKindWorksWithNoFurtherFlag) {
  results(share + admin + with_embed);
  const json expected = first_reference();
  const Words request = films + at_epsilon("1e6") + Words{"--pad-to", "8", expected.at("text")};
  for (const std::string kind : {"gaussian", "low-rank", "sparse", "attention-aware", "block"}) {
    const Words noise = {"--noise", kind, "--clip", "10"};
    const json result = results(Words{"classify"} + request + noise).at(0);
    const std::vector<double> logits = numbers(result.at("logits"));
    const std::size_t best = std::max_element(logits.begin(), logits.end()) - logits.begin();
    EXPECT_EQ(result.at("label"), (Words{"negative", "neutral", "positive"}.at(best))) << kind;
    const json embedded = results(Words{"embed"} + request + noise).at(0);
    EXPECT_EQ(embedded.at("embedding").size(), 32);
    if (kind == "sparse") {
      EXPECT_THAT(numbers(embedded.at("privacy").at("deviations")), testing::Contains(0));
    } else if (kind != "low-rank") {
      EXPECT_THAT(logits, Pointwise(DoubleNear(0.3), numbers(expected.at("logits")))) << kind;
    }
  }
  EXPECT_THAT(last_messages, HasSubstr("protects next to nothing"));
  EXPECT_EQ(results(Words{"classify", "--cut-layer", "1"} + request).at(0).at("label"), "neutral");
}

TEST_F(NoisedRequest, ARandomisedResponseIsOnlyALabel) {
  results(share + admin);
  const Words request = Words{"classify", first_reference().at("text"), "--pad-to", "8"} + films;
  const json result = results(request + Words{"--noise", "randomised-response", "--epsilon", "1"}).at(0);
  EXPECT_FALSE(result.contains("logits") || result.contains("score"));
  EXPECT_NEAR(result.at("privacy").at("truth").get<double>(), std::exp(1) / (std::exp(1) + 2), 1e-6);
  EXPECT_EQ(result.at("privacy").at("delta"), 0);
  EXPECT_EQ(tercet(request + Words{"--noise", "randomized-response", "--epsilon", "20"}).out,
            "neutral   The film was good.\n");
}

TEST_F(NoisedRequest, APolicyBindsFromTheStartAndCanBeLifted) {
  const Words policy = {"model", "policy", "films"};
  const Words classify =
      Words{"classify", "--pad-to", "4", "--batch-tokens", "4", "--clip", "1", "a"} + films;
  const auto budget = [&] { return results(policy + client).at(0).at("budget"); };
  results(share + admin + at_epsilon("1") + Words{"--budget-epsilon", "1.6"});
  expect_failure(4, Words{"classify", "a"} + films, "policy");
  expect_failure(4, classify + at_epsilon("1.1"), "policy");
  expect_failure(4, classify + at_epsilon("1") + Words{"b", "c"}, "Nothing was spent");
  expect_failure(2, classify + at_epsilon("1") + Words{"too long to fit"}, "record 2");
  EXPECT_EQ(budget().at("spent"), 0);

  EXPECT_EQ(results(classify + at_epsilon("1") + Words{"b"}).size(), 2);
  EXPECT_NEAR(budget().at("spent").get<double>(), 1.465, 0.002);  // By dp-accounting.
  expect_failure(4, classify + at_epsilon("1"), "budget");

  expect_failure(4, policy + client + Words{"--lift"}, "role");
  EXPECT_TRUE(results(policy + admin + Words{"--lift"}).at(0).at("floor").is_null());
  EXPECT_FALSE(results(Words{"classify", "a"} + films).at(0).contains("privacy"));
}

using LocalNoise = TinyModelTest;

TEST_F(LocalNoise, APolicyOutlastsACommandAndAChangedCheckpoint) {
  const std::string model = copy_of("bert-classifier");
  const Words classify = {"classify", "--local", "--model", model, "a"};
  results(Words{"model", "policy", model, "--local", "--budget-epsilon", "9"} + at_epsilon("1"));
  EXPECT_TRUE(results(classify + at_epsilon("1") + Words{"--clip", "1"}).at(0).contains("privacy"));
  EXPECT_THAT(last_messages, Not(HasSubstr("proving the number plan")));
  const std::string weights = model + "/model.safetensors";
  std::filesystem::last_write_time(weights,
                                   std::filesystem::last_write_time(weights) - std::chrono::seconds(1));
  expect_failure(4, classify, "policy");
}

TEST_F(LocalNoise, AProfileGivesTheClipForItsOwnModel) {
  const std::string file = folder.path() / "profile.json";
  results({"privacy", "profile", "--model", tiny(), "--output", file, "good", "bad", "the end", "not it",
           "we met"});
  const Words embed = Words{"embed", "--local", "a", "--pad-to", "8", "--profile", file} + at_epsilon("1");
  const json result = results(embed + Words{"--model", tiny(), "--noise", "low-rank", "--keep", "2"}).at(0);
  EXPECT_EQ(result.at("privacy").at("deviations").size(), 32);
  expect_failure(2, embed + Words{"--model", tiny("distilbert-classifier")}, "profile");
}

TEST_F(LocalNoise, BadFlagsNeverGiveAnExactAnswer) {
  const Words classify = {"classify", "--local", "--model", tiny(), "a"};
  for (const Words& flag : std::vector<Words>{{"--delta", "1e-5"},
                                              {"--clip", "1"},
                                              {"--noise", "block"},
                                              {"--keep", "1"},
                                              {"--profile", "p"},
                                              {"--cut-layer", "0"}}) {
    expect_failure(2, classify + flag, "need --epsilon");
  }
  const Words noise = at_epsilon("1") + Words{"--clip", "1"};
  expect_failure(2, classify + Words{"--epsilon", "1", "--clip", "1"}, "--delta");
  expect_failure(2, classify + at_epsilon("1"), "--clip");
  expect_failure(2, classify + at_epsilon("0") + Words{"--clip", "1"}, "epsilon");
  expect_failure(2, classify + noise + Words{"--noise", "laplace"}, "unknown --noise");
  expect_failure(2, classify + noise + Words{"--cut-layer", "2"}, "from 0 to 1");
  expect_failure(2, classify + noise + Words{"--cut-layer", "0", "--noise", "block"}, "no other kind");
  expect_failure(2,
                 Words{"embed", "--local", "--model", tiny(), "a", "--noise", "randomised-response"} + noise,
                 "classify");
  expect_failure(2, Words{"classify", "--clear", "float", "--model", tiny(), "a"} + noise,
                 "--clear has none");
  expect_failure(2, Words{"embed", "--local", "--model", tiny("gpt2"), "a"} + noise, "decoder");
  EXPECT_FALSE(std::filesystem::exists(home())) << "parties were started";
}

}  // namespace
}  // namespace tercet::test
