#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cmath>

#include "tests/tools/command/tiny_models.h"

namespace tercet::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class Clear : public TinyModelTest {
 protected:
  const Words classify = {"classify", "--clear", "float", "--model", tiny()};
};

TEST_F(Clear, EnginesGiveTransformersOutputs) {
  for (const char* name : {"bert-classifier", "distilbert-classifier", "roberta-classifier",
                           "xlm-roberta-classifier", "mpnet-classifier"}) {
    expect_reference_outputs(name, {"--clear", "float", "--model", tiny(name)}, 1e-4);
    expect_reference_outputs(name, {"--clear", "fixed", "--model", tiny(name)}, 0.02);
  }
}

TEST_F(Clear, FloatTakesADeviceAndSaysWhyItHasNoGpu) {
  const auto on = [&](const char* device) { return tercet(classify + Words{"--device", device, "a"}); };
  EXPECT_THAT(on("cpu").err, Not(HasSubstr("because")));
  if (on("cuda").out.empty()) {
    expect_failure(2, classify + Words{"--device", "cuda", "a"}, "cannot use a GPU");
    EXPECT_THAT(on("auto").err, HasSubstr("the float engine computes on the CPU, because "));
  }
  EXPECT_EQ(on("auto").out, on("cpu").out);
}

TEST_F(Clear, LabelAndScoreFollowTheLogits) {
  const json result = results(classify + Words{"The film was good."}).at(0);
  const std::vector<double> logits = numbers(result.at("logits"));
  const std::size_t best = std::max_element(logits.begin(), logits.end()) - logits.begin();
  EXPECT_EQ(result.at("label"), (Words{"negative", "neutral", "positive"}.at(best)));
  EXPECT_NEAR(result.at("score"),
              std::exp(logits[best]) / (std::exp(logits[0]) + std::exp(logits[1]) + std::exp(logits[2])),
              1e-6);
}

TEST_F(Clear, LongJobsKeepTheirOrderAndRows) {
  const Words texts = {"a", "Ada met Bo in Oslo, not in Rome!",
                       "It is 42% bad; we hated the ending (twice)."};
  const std::vector<json> alone = results(classify + texts + Words{"--batch-tokens", "1"});
  std::string table = "id;Review\n";
  for (int row = 0; row < 600; ++row) table += std::to_string(row) + ";\"" + texts[row % 3] + "\"\n";

  for (const Words& padding : {Words{}, Words{"--pad-to", "40"}}) {
    const auto found = results(classify + padding + Words{"--input", "-", "--column", "review"}, table);
    ASSERT_EQ(found.size(), 600);
    for (std::size_t index = 0; index < found.size(); ++index) {
      ASSERT_EQ(found[index].at("row"), index + 2);
      ASSERT_NEAR(found[index].at("logits").at(0), alone[index % 3].at("logits").at(0), 1e-4);
    }
  }
}

TEST_F(Clear, TagGivesSpansOfTheText) {
  const std::string text = "Ada met Bo in Oslo, not in Rome!";
  const Words tag = {"tag", "--clear", "float", "--model", tiny("bert-tagger"), text};
  const json entities = results(tag + Words{"--aggregation", "simple"}).at(0).at("entities");
  ASSERT_FALSE(entities.empty());
  for (const json& entity : entities) {
    const std::size_t start = entity.at("start");
    EXPECT_EQ(entity.at("text"), text.substr(start, entity.at("end").get<std::size_t>() - start));
    EXPECT_THAT(entity.at("label").get<std::string>(), testing::AnyOf("PER", "LOC"));
  }
  const json words = results(tag).at(0).at("entities");
  for (const json& entity : words) EXPECT_EQ(std::isalpha(text[entity.at("end")]), 0);
}

TEST_F(Clear, TokenizeGivesTheReferenceIds) {
  const json record = read_json(tiny() + "/expected.json").at("records").at(0);
  const Words tokenize = {"tokenize", "--model", tiny()};
  const json& ids = record.at("ids");
  EXPECT_EQ(results(tokenize + Words{record.at("text")}).at(0).at("ids"), ids);
  EXPECT_EQ(results(tokenize + Words{"--no-special", "--input", "-"}, "The film\nwas good.").at(0).at("ids"),
            json(ids.begin() + 1, ids.end() - 1));
}

TEST_F(Clear, EveryArgumentIsOneText) {
  const Outcome outcome = tercet(classify + Words{"[a, b]", "tag", "", "--", "-1 star"});
  EXPECT_THAT(outcome.out, testing::MatchesRegex(".* \\[a, b\\]\n.* tag\n.*\n.* -1 star\n"));
  EXPECT_THAT(outcome.err, HasSubstr("for 4 records"));
}

TEST_F(Clear, ControlCharactersAreEscaped) {
  const Outcome outcome = tercet(classify + Words{"red\x1b[31m\n\xC2\x9B"});
  EXPECT_THAT(outcome.out, HasSubstr("red\\u001b[31m\\n\\u009b\n"));
  EXPECT_THAT(tercet(classify + Words{"--input", "\x1b[2J"}).err, Not(HasSubstr("\x1b")));
}

TEST_F(Clear, ClosedPipeIsQuietAndFullDiskIsAnError) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe2(ends.data(), O_CLOEXEC), 0);
  close(ends[0]);
  const Outcome closed = tercet(classify + Words{"a"}, {.output = ends[1]});
  close(ends[1]);
  EXPECT_EQ(closed.code, 0);
  EXPECT_EQ(closed.err, "");

  const int full = open("/dev/full", O_WRONLY | O_CLOEXEC);
  ASSERT_GE(full, 0);
  const Outcome failed = tercet(classify + Words{"a"}, {.output = full});
  close(full);
  EXPECT_EQ(failed.code, 1);
  EXPECT_THAT(failed.err, HasSubstr("cannot write the results"));
}

TEST_F(Clear, BadUsageExitsWithTwo) {
  const Words model = {"classify", "--model", tiny(), "a"};
  expect_failure(2, {}, "a command is needed");
  expect_failure(2, {"model", "shar"}, "unknown command \"shar\" (known: share, list");
  expect_failure(2, {"classify", "--local", "a"}, "--model is required");
  expect_failure(2, model, "exactly one of --local");
  expect_failure(2, model + Words{"--local", "--clear", "float"}, "exactly one of --local");
  expect_failure(2, model + Words{"--clear", "double"}, "float|fixed");
  expect_failure(2, model + Words{"--local", "--exact", "--protocol", "masked"}, "--exact");
  expect_failure(2, model + Words{"--local", "--protocol", "aby2"}, "known: masked, replicated, aby3, bgw");
  expect_failure(2, model + Words{"--clear", "fixed", "--device", "cuda"}, "CPU only");
  expect_failure(2, model + Words{"--local", "--pad-to", "65"}, "from 1 to 64");
  expect_failure(2, model + Words{"--local", "--pad-to", "x"}, "whole number");
  expect_failure(2, model + Words{"--local", "--input", "-"}, "not both");
  expect_failure(2, classify + Words{"--input", "absent.csv"}, "absent.csv");
  expect_failure(2, classify + Words{"a", "caf\xE9"}, "record 2");
  expect_failure(2, {"tag", "--local", "--model", tiny(), "a"}, "cannot tag");
  expect_failure(2, {"rerank", "--local", "--model", tiny(), "--query", "q", "a"}, "one logit");
  EXPECT_FALSE(std::filesystem::exists(home())) << "parties were started for a request that could not run";
}

TEST_F(Clear, HelpAndVersionSucceed) {
  EXPECT_THAT(tercet({"--version"}).out, testing::MatchesRegex("tercet [0-9.]+\n"));
  const Outcome help = tercet({"model", "share", "--help"});
  EXPECT_EQ(help.code, 0);
  EXPECT_THAT(help.out, HasSubstr("--tasks"));
}

TEST_F(Clear, TooLongTextIsRefusedBeforeAnyWork) {
  const std::string file = folder.write("long.txt", "a\n\n" + std::string(70, '!') + "\n");
  const Outcome outcome = tercet({"classify", "--local", "--model", tiny(), "--input", file});
  EXPECT_EQ(outcome.code, 2);
  EXPECT_THAT(outcome.err, testing::ContainsRegex("long.txt row 3: .* 72 tokens.* 64.*--truncate"));
  EXPECT_FALSE(std::filesystem::exists(home()));

  EXPECT_EQ(results(classify + Words{"--truncate", std::string(70, '!')}),
            results(classify + Words{std::string(62, '!')}));
}

TEST_F(Clear, DamagedCheckpointsAreNamed) {
  const std::string cut = copy_of("bert-classifier");
  const std::string weights = cut + "/model.safetensors";
  std::filesystem::resize_file(weights, std::filesystem::file_size(weights) / 2);
  expect_failure(2, {"classify", "--local", "--model", cut, "a"}, "cut off");

  const std::string unknown = copy_of("bert-tagger");
  json config = read_json(unknown + "/config.json");
  config["model_type"] = "mamba";
  folder.write("bert-tagger/config.json", config.dump());
  expect_failure(2, {"embed", "--local", "--model", unknown, "a"}, "mamba");
  EXPECT_FALSE(std::filesystem::exists(home()));
}

}  // namespace
}  // namespace tercet::test
