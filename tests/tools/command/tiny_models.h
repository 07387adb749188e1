#pragma once

#include <cmath>

#include "tests/client/command_test.h"

namespace tercet::test {

inline std::string tiny(const std::string& name = "bert-classifier") {
  return source_folder() / "tests/data/tiny" / name;
}

class TinyModelTest : public CommandTest {
 protected:
  /// Compares `classify` and `embed` with what transformers gives for the tiny checkpoint `name`.
  /// `model` has the flags that say where it runs and what it is called there.
  void expect_reference_outputs(const std::string& name, const Words& model, double tolerance) {
    std::vector<json> records = read_json(tiny(name) + "/expected.json").at("records");
    std::ranges::stable_partition(records, [](const json& record) { return !record.contains("pair"); });
    const json& pair = records.back();
    Words texts;
    for (const json& record : records) {
      if (!record.contains("pair")) texts.push_back(record.at("text"));
    }

    std::vector<json> classified = results(Words{"classify"} + model + texts);
    classified.push_back(
        results(Words{"classify", pair.at("text"), "--pair", pair.at("pair")} + model).at(0));
    const std::vector<json> embedded = results(Words{"embed"} + model + texts);
    ASSERT_EQ(classified.size(), records.size());
    ASSERT_EQ(embedded.size(), texts.size());
    for (const auto& [field, found] : {std::pair{"logits", classified}, std::pair{"embedding", embedded}}) {
      for (std::size_t index = 0; index < found.size(); ++index) {
        EXPECT_THAT(numbers(found[index].at(field)),
                    testing::Pointwise(testing::DoubleNear(tolerance), numbers(records[index].at(field))))
            << name << ", record " << index;
      }
    }
  }

  /// The same for a decoder's `generate` and `perplexity`.
  void expect_reference_text(const std::string& name, const Words& model, double margin, double tolerance) {
    const json expected = read_json(tiny(name) + "/expected.json");
    const json& greedy = expected.at("greedy");
    const std::vector<json> replies =
        results(Words{"generate", "--input", "-", "--column", "prompt", "--max-tokens", "16"} + model,
                to_json_lines(greedy));
    ASSERT_EQ(replies.size(), greedy.size());
    for (std::size_t index = 0; index < replies.size(); ++index)
      expect_greedy(replies[index], greedy[index], margin);

    const json scored = results(Words{"perplexity", "--input", "-"} + model, expected.at("text")).at(0);
    const std::size_t tokens = expected.at("ids").size() - 1;
    EXPECT_EQ(scored.at("tokens"), tokens);
    EXPECT_NEAR(scored.at("perplexity").get<double>() / reference_perplexity(expected, tokens), 1, tolerance)
        << name;
  }

  /// Of the first `tokens` predictions, from transformers' logits.
  static double reference_perplexity(const json& expected, std::size_t tokens) {
    double loss = 0;
    for (std::size_t position = 0; position < tokens; ++position) {
      const std::vector<double> logits = numbers(expected.at("logits").at(position));
      double sum = 0;
      for (const double logit : logits) sum += std::exp(logit);
      loss += std::log(sum) - logits.at(expected.at("ids").at(position + 1));
    }
    return std::exp(loss / static_cast<double>(tokens));
  }

  /// A copy that a test may change.
  std::string copy_of(const std::string& name) {
    std::filesystem::copy(tiny(name), folder.path() / name);
    return folder.path() / name;
  }
};

}  // namespace tercet::test
