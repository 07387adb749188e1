#include <fstream>

#include "tests/tools/command/trial_cluster.h"

namespace tercet::test {
namespace {

namespace fs = std::filesystem;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pointwise;

Words column(const std::vector<json>& objects, const std::string& field) {
  Words values;
  for (const json& object : objects) values.push_back(object.at(field));
  return values;
}

Words command(const std::string& name) {
  return {"collection", name, "notes"};
}

Words create(const std::string& epsilon) {
  return command("create") + Words{"--epsilon", epsilon, "--delta", "1e-5", "--tokens", "8"};
}

Words release(const std::string& statistic, const std::string& epsilon) {
  return command("release") + Words{"--statistic", statistic, "--epsilon", epsilon, "--delta", "1e-5"};
}

class Collections : public TrialCluster {
 protected:
  void make(const Words& creation) {
    results(share + admin + with_embed);
    results(creation + admin + Words{"--model", "films"});
  }

  json state() { return results(command("budget") + admin).at(0); }

  const Words add = command("add") + client;
  const Words remove = command("remove") + client;
};

TEST_F(Collections, StatisticsAreThoseOfTransformersResults) {
  make(create("1e6") + Words{"--statistics", "labels,mean,terms"});
  const json records = read_json(tiny() + "/expected.json").at("records");
  const std::string good = records[0].at("text");
  results(add + Words{good, records[1].at("text"), good, "--batch-tokens", "16", "--max-epsilon", "1e6"});

  const json labels = results(release("labels", "1e5") + admin).at(0);
  EXPECT_EQ(labels.at("records"), 3);
  for (const auto& [label, count] : {std::pair{"negative", 1}, {"neutral", 2}, {"positive", 0}}) {
    EXPECT_NEAR(labels.at("counts").at(label).get<double>(), count, 0.1) << label;
  }

  std::vector<double> mean = numbers(records[0].at("embedding"));
  for (std::size_t i = 0; i < mean.size(); ++i)
    mean[i] = (2 * mean[i] + numbers(records[1].at("embedding"))[i]) / 3;
  EXPECT_THAT(numbers(results(release("mean", "1e5") + admin).at(0).at("embedding")),
              Pointwise(DoubleNear(0.15), mean));

  const json attended = results(release("attention", "1e5") + admin +
                                Words{"--query", good, "--saturation", "0.99", "--temperature", "0.02"})
                            .at(0);
  EXPECT_NEAR(attended.at("weight").get<double>(), 2, 0.3);
  EXPECT_THAT(numbers(attended.at("embedding")),
              Pointwise(DoubleNear(0.3), numbers(records[0].at("embedding"))));

  const json terms = results(release("terms", "1e5") + admin).at(0);
  EXPECT_EQ(terms.at("terms").size(), 124) << "all but the special tokens";
  const Words texts = column(terms.at("terms"), "text");
  EXPECT_THAT(Words(texts.begin(), texts.begin() + 5),
              testing::UnorderedElementsAre("the", "film", "was", "good", "."));
  EXPECT_EQ(texts[5], "a");
  EXPECT_GT(terms.at("terms")[5].at("count"), terms.at("threshold"));
  EXPECT_THAT(tercet(release("terms", "1e5") + admin + Words{"--top", "1"}).out,
              testing::MatchesRegex("term +count +stands out\n[a-z.]+ +[12]\\.[0-9] +yes\n"));
}

TEST_F(Collections, OnlyAnAnalystSpendsAndOnlyWhatIsThere) {
  make(create("1.6"));
  results(add + Words{"a"});
  expect_failure(4, release("labels", "1") + client, "role");
  expect_failure(4, command("delete") + client, "role");
  expect_failure(2, release("labels", "1") + admin + Words{"--clip", "2"}, "mean and attention");
  expect_failure(2, release("attention", "1") + admin, "--query");
  expect_failure(2, release("median", "1") + admin, "unknown statistic");

  const Words monday = release("labels", "1") + admin + Words{"--request-id", "monday"};
  const json first = results(monday).at(0);
  EXPECT_NEAR(first.at("privacy").at("noise_std").get<double>(), 3.730631635 * std::sqrt(6), 0.01);
  EXPECT_NEAR(first.at("budget").at("spent").get<double>(), 1, 1e-3);
  const json repeated = results(monday).at(0);
  EXPECT_EQ(repeated.at("counts"), first.at("counts"));
  EXPECT_EQ(repeated.at("repeated"), true);
  EXPECT_EQ(state().at("budget"), first.at("budget"));

  const json second = results(release("labels", first.at("budget").at("affordable").dump()) + admin).at(0);
  EXPECT_NEAR(second.at("budget").at("spent").get<double>(), 1.6, 1e-3);
  expect_failure(4, release("labels", "0.1") + admin, "budget");
  EXPECT_EQ(state().at("budget").at("releases"), 2);

  EXPECT_THAT(column(results(Words{"collection", "list"} + admin), "name"), ElementsAre("notes"));
  results(command("delete") + admin);
  expect_failure(2, command("budget") + admin, "notes");
}

TEST_F(Collections, TextsWithoutIdsAreAddedOnceAndCanBeWithdrawn) {
  make(create("1"));
  const Words file = {"--input", folder.write("texts.txt", "good\ngood\n")};
  const std::vector<json> first = results(add + file);
  EXPECT_THAT(column(first, "status"), ElementsAre("added", "added"));
  const std::vector<json> second = results(add + file);
  EXPECT_THAT(column(second, "status"), ElementsAre("present", "present"));
  EXPECT_THAT(last_messages, HasSubstr("--again"));
  EXPECT_EQ(column(second, "id"), column(first, "id"));

  EXPECT_EQ(tercet(add + file + Words{"--again"}).out, "2 records added, 0 already there, 0 refused.\n");
  EXPECT_THAT(column(results(command("add") + admin + file), "status"), ElementsAre("added", "added"))
      << "another contributor";
  EXPECT_EQ(results(remove + Words{first[0].at("id")}).size(), 1);
  EXPECT_EQ(results(remove + file).size(), 3);
  EXPECT_EQ(state().at("records"), 2);

  for (const auto& entry : fs::directory_iterator(home() / "journal")) {
    if (entry.is_regular_file()) std::ofstream(entry.path()) << "tercet note 2\n";
  }
  expect_failure(2, add + file, "later version");
}

TEST_F(Collections, IdsAndSubjectsAreCheckedAndRefusalsNamed) {
  make(create("1") + Words{"--max-per-subject", "2"});
  const auto table = [&](const std::string& rows) {
    return Words{"--input", folder.write("in.csv", "id,who,text\n" + rows), "--id-column", "id"};
  };
  const Words named = add + Words{"--subject-column", "who"};
  expect_failure(2, named + table("1,ann,a\n1,bo,b\n"), "row 3: its id \"1\" is also that of");
  expect_failure(2, named + table("1,ann,a\n,bo,b\n"), "row 3: its id is empty");
  expect_failure(2, named + table("1,ann,a\n2,bo,far too long to fit\n"), "--truncate");
  expect_failure(2, add + table("1,ann,a\n"), "--subject-column");
  EXPECT_EQ(state().at("records"), 0);

  const Outcome outcome = tercet(
      named + table("1,zoë,a\n2,zoe\u0308,b\n3,zoë,c\n4,bo,far too long to fit\n") + Words{"--truncate"});
  EXPECT_EQ(outcome.code, 4);
  EXPECT_EQ(outcome.out, "3 records added, 0 already there, 1 refused.\n");
  EXPECT_THAT(outcome.err, HasSubstr("row 4: subject \"zoë\""));
  expect_failure(4, add + Words{"a", "--id", "4", "--subject", "cy"}, "conflict");

  EXPECT_THAT(
      column(results(remove + Words{"--input", "-", "--id-column", "id"}, "{\"id\": 4}\n{\"id\": 9}\n"),
             "status"),
      ElementsAre("removed", "absent"));
  EXPECT_THAT(column(results(remove + Words{"--subject", "zoe\u0308"}), "id"),
              testing::UnorderedElementsAre("1", "2"));
  expect_failure(2, remove + Words{"--id", "1"}, "nothing was withdrawn");
}

using LocalCollections = TinyModelTest;

TEST_F(LocalCollections, KeepTheirModelBetweenCommands) {
  const std::string model = copy_of("bert-classifier");
  const std::string weights = model + "/model.safetensors";
  const Words add = command("add") + Words{"--local"};
  const Words forget = {"model", "remove", "--local",
                        results(create("1") + Words{"--local", "--model", model}).at(0).at("model")};
  expect_failure(2, add + Words{"a", "--subject", "ann"}, "--max-per-subject");

  fs::last_write_time(weights, fs::last_write_time(weights) - std::chrono::seconds(1));
  results({"classify", "--local", "--model", model, "a"});
  expect_failure(4, forget, "uses model");
  const auto lose_a_share = [&] {
    fs::remove(home() / "local/party1/data/replicated-z64" / (forget.back() + ".shares"));
  };
  lose_a_share();
  results(add + Words{"a"});
  EXPECT_EQ(results(release("labels", "1") + Words{"--local"}).at(0).at("records"), 1);
  expect_failure(4, release("labels", "1") + Words{"--local"}, "budget");

  lose_a_share();
  std::ofstream(model + "/config.json", std::ios::app) << '\n';
  expect_failure(2, add + Words{"b"}, "has changed");
}

TEST_F(LocalCollections, NeedPartiesAndAnEncoder) {
  expect_failure(2, create("1") + Words{"--clear", "float", "--model", tiny()}, "--clear has none");
  expect_failure(2, create("1") + Words{"--local", "--model", tiny("gpt2")}, "decoder");
  expect_failure(2, create("1") + Words{"--local", "--model", tiny("bert-tagger"), "--statistics", "labels"},
                 "cannot classify");
}

class HistogramExample : public TinyModelTest {
 protected:
  std::string run(const Words& arguments) {
    const Outcome outcome =
        Program("example-histogram", arguments, {.environment = {"TERCET_HOME=" + home().string()}}).wait();
    EXPECT_EQ(outcome.code, 0) << outcome.err;
    return outcome.out;
  }
};

TEST_F(HistogramExample, RunsOnAFewRows) {
  const std::string out =
      run({tiny(), folder.write("in.tsv", "text\tlabel\ngood\t1\nbad\t0\nnot bad\t1\nthe end\t0\n")});
  EXPECT_THAT(out, testing::ContainsRegex("added 2\n.*neutral -?[0-9.]+ \\+- 3\\.4.*of 4 records"));
}

TEST_F(HistogramExample, CountsSst2) {
  const fs::path file = data_folder() / "sst2-dev.tsv";
  if (!full_run()) GTEST_SKIP() << "a long run";
  if (!fs::exists(file)) GTEST_SKIP() << file << " is absent";
  const json expected = read_json(source_folder() / "tests/data/reference/sst2.json");
  int positive = 0;
  for (std::size_t row = 0; row < 60; ++row)
    positive += expected.at("logits")[row][1] > expected.at("logits")[row][0] ? 1 : 0;
  const std::string out = run({expected.at("model"), file, "60"});
  EXPECT_NEAR(std::stod(out.substr(out.find("POSITIVE") + 8)), positive, 5 * 3.41) << out;
}

}  // namespace
}  // namespace tercet::test
