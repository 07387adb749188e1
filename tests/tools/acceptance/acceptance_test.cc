// Published checkpoints through three processes, against transformers (see scripts/make_references.py).

#include <cmath>
#include <iostream>
#include <numeric>

#include "tests/client/command_test.h"

namespace tercet::test {
namespace {

constexpr double kLogitTolerance = 0.05;
constexpr double kLeastCosine = 0.9999;

double cosine(const std::vector<double>& left, const std::vector<double>& right) {
  const auto dot = [](const auto& one, const auto& other) {
    return std::inner_product(one.begin(), one.end(), other.begin(), 0.0);
  };
  return left.size() == right.size() ? dot(left, right) / std::sqrt(dot(left, left) * dot(right, right)) : 0;
}

Words texts_of(const json& records) {
  Words texts;
  for (const json& record : records) texts.push_back(record.at("text"));
  return texts;
}

class Acceptance : public CommandTest {
 protected:
  static json reference(const std::string& name) {
    return read_json(source_folder() / "tests/data/reference" / (name + ".json"));
  }

  /// Runs `command` on local parties with the model that `expected` came from, and prints the cost.
  std::vector<json> run(const Words& command, const json& expected, const std::string& input = "") {
    std::vector<json> found = results(command + Words{"--local", "--model", expected.at("model")}, input);
    std::cout << last_messages.substr(last_messages.rfind("cost:"));
    return found;
  }

  /// The records of at most `most_tokens` tokens. The reference cuts long ones to the length that it gives.
  void expect_embeddings(const std::string& name, int most_tokens) {
    const json expected = reference("embeddings-" + name);
    json records = json::array();
    for (const json& record : expected.at("records")) {
      if (record.at("tokens") <= most_tokens) records.push_back(record);
    }
    const std::vector<json> found = run(Words{"embed", "--truncate"} + texts_of(records), expected);
    ASSERT_EQ(found.size(), records.size());
    for (std::size_t index = 0; index < found.size(); ++index) {
      const std::vector<double> embedding = numbers(found[index].at("embedding"));
      const double similarity = cosine(embedding, numbers(records[index].at("embedding")));
      std::cout << name << ", " << records[index].at("tokens") << " tokens: 1 - cosine = " << 1 - similarity
                << '\n';
      EXPECT_GE(similarity, kLeastCosine);
      if (expected.at("normalized")) {
        EXPECT_NEAR(std::inner_product(embedding.begin(), embedding.end(), embedding.begin(), 0.0), 1, 0.005);
      }
    }
  }
};

class Sentiment : public Acceptance, public testing::WithParamInterface<std::string> {};

INSTANTIATE_TEST_SUITE_P(Under, Sentiment, testing::Values("masked", "replicated", "aby3", "bgw"),
                         [](const auto& each) { return each.param; });

TEST_P(Sentiment, OnSst2) {
  const bool is_masked = GetParam() == "masked";
  if (!is_masked && !full_run()) GTEST_SKIP() << "needs scripts/test.sh --full";
  const std::filesystem::path file = data_folder() / "sst2-dev.tsv";
  if (!std::filesystem::exists(file)) GTEST_SKIP() << file << " is absent";
  const std::size_t rows = !is_masked ? 8 : full_run() ? 872 : 24;
  std::istringstream lines(read_file(file));
  std::string table;
  std::vector<int> labels;
  for (std::string line; labels.size() < rows && std::getline(lines, line); table += line + '\n') {
    if (!table.empty()) labels.push_back(std::stoi(line.substr(line.rfind('\t'))));
  }

  const json expected = reference("sst2");
  const std::vector<json> found =
      run({"classify", "--input", "-", "--protocol", GetParam()}, expected, table);
  ASSERT_EQ(found.size(), rows);
  int right = 0;
  double loss = 0;
  double worst = 0;
  for (std::size_t row = 0; row < rows; ++row) {
    const std::vector<double> logits = numbers(found[row].at("logits"));
    const std::vector<double> wanted = numbers(expected.at("logits").at(row));
    worst = std::max({worst, std::abs(logits.at(0) - wanted.at(0)), std::abs(logits.at(1) - wanted.at(1))});
    right += found[row].at("label") == (labels[row] == 1 ? "POSITIVE" : "NEGATIVE") ? 1 : 0;
    loss += std::log1p(std::exp(logits[1 - labels[row]] - logits[labels[row]])) / static_cast<double>(rows);
  }
  std::cout << right << " of " << rows << " right, loss " << loss << ", worst logit error " << worst << '\n';
  EXPECT_LE(worst, kLogitTolerance);
  if (!is_masked) {
    EXPECT_EQ(found, results({"classify", "--input", "-", "--model", expected.at("model"), "--clear", "fixed",
                              "--exact"},
                             table));
  } else if (full_run()) {
    EXPECT_NEAR(right, 794, 1);
    EXPECT_NEAR(loss, 0.390, 0.002);
  }
}

TEST_F(Acceptance, SentenceEmbeddings) {
  expect_embeddings("minilm", full_run() ? 256 : 64);
}

TEST_F(Acceptance, BertEmbeddingsUpTo512Tokens) {
  if (!full_run()) GTEST_SKIP() << "needs scripts/test.sh --full";
  expect_embeddings("bert", 512);
}

TEST_F(Acceptance, RobertaEmbeddingsUpTo512Tokens) {
  if (!full_run()) GTEST_SKIP() << "needs scripts/test.sh --full";
  expect_embeddings("roberta", 512);
}

TEST_F(Acceptance, MpnetAndMultilingualEmbeddings) {
  if (!full_run()) GTEST_SKIP() << "needs scripts/test.sh --full";
  for (const char* name : {"mpnet", "multilingual", "xlm-roberta"}) expect_embeddings(name, 128);
}

TEST_F(Acceptance, RerankerGivesTheSameOrder) {
  const json expected = reference("rerank");
  const json& records = expected.at("records");
  const std::vector<json> found =
      run(Words{"rerank", "--query", expected.at("query")} + texts_of(records), expected);
  ASSERT_EQ(found.size(), records.size());
  double worst = 0;
  for (std::size_t index = 0; index < found.size(); ++index) {
    const double logit = records[index].at("logit");
    const auto better = std::count_if(records.begin(), records.end(),
                                      [&](const json& other) { return other.at("logit") > logit; });
    EXPECT_EQ(found[index].at("index"), index);
    EXPECT_EQ(found[index].at("rank"), better + 1);
    worst = std::max(worst, std::abs(found[index].at("logit").get<double>() - logit));
  }
  std::cout << "worst logit error " << worst << '\n';
  EXPECT_LE(worst, kLogitTolerance);
}

TEST_F(Acceptance, TaggerFindsTheSameEntities) {
  const json expected = reference("entities");
  const json& records = expected.at("records");
  const std::vector<json> found = run(Words{"tag"} + texts_of(records), expected);
  ASSERT_EQ(found.size(), records.size());
  double worst = 0;
  for (std::size_t index = 0; index < found.size(); ++index) {
    const json& entities = found[index].at("entities");
    const json& wanted = records[index].at("entities");
    ASSERT_EQ(entities.size(), wanted.size()) << entities;
    for (std::size_t each = 0; each < wanted.size(); ++each) {
      for (const char* field : {"label", "start", "end"})
        EXPECT_EQ(entities[each].at(field), wanted[each].at(field));
      worst = std::max(
          worst, std::abs(entities[each].at("score").get<double>() - wanted[each].at("score").get<double>()));
    }
  }
  std::cout << "worst score error " << worst << '\n';
  EXPECT_LE(worst, 0.02);
}

TEST_F(Acceptance, AnUnknownArchitectureIsRefusedBeforeItsWeightsAreDownloaded) {
  const std::filesystem::path cache = folder.path() / "hub";
  const Outcome outcome = tercet({"embed", "--local", "--model", "google-t5/t5-small", "text"},
                                 {.environment = {"HF_HUB_CACHE=" + cache.string()}});
  EXPECT_EQ(outcome.code, 2);
  EXPECT_THAT(outcome.err, testing::HasSubstr("architecture \"t5\""));
  for (const auto& file : std::filesystem::recursive_directory_iterator(cache)) {
    EXPECT_NE(file.path().extension(), ".safetensors");
  }
}

TEST_F(Acceptance, BertAt128TokensStaysWithinItsBudget) {
  const json report = results({"bench", "model", "--model", "google-bert/bert-base-uncased", "--tokens",
                               "128", "--repeat", "1"})
                          .at(0);
  std::cout << report << '\n';
  EXPECT_LE(report.at("bytes"), 750'000'000);
  EXPECT_LE(report.at("rounds"), 392);
  EXPECT_GE(report.at("cosine"), kLeastCosine);
}

TEST_F(Acceptance, BertWithPublicWeightsSendsATenthLess) {
  const json report = results({"bench", "model", "--model", "google-bert/bert-base-uncased", "--tokens",
                               "128", "--repeat", "1", "--public-weights"})
                          .at(0);
  EXPECT_LE(report.at("bytes"), 625'000'000);
  EXPECT_LE(report.at("rounds"), 377);
  EXPECT_GE(report.at("cosine"), kLeastCosine);
}

}  // namespace
}  // namespace tercet::test
