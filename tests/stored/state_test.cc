// Parties and a client, started on what earlier releases left on their disks.

#include <fstream>

#include "core/error.h"
#include "tests/stored/samples.h"
#include "tests/tools/command/tiny_models.h"

namespace tercet::test {
namespace {

namespace fs = std::filesystem;
using testing::Each;

constexpr const char* kGood =
    "The film was good.";  // The tiny classifier calls it neutral, and "a" negative.

class StoredState : public TinyModelTest {
 protected:
  json labels(const std::string& collection, const Words& more = {}) {
    return results(Words{"collection", "release", collection, "--local", "--statistic", "labels", "--epsilon",
                         "1e5", "--delta", "1e-5"} +
                   more)
        .at(0);
  }

  Words add(const std::string& collection, const Words& arguments) {
    Words statuses;
    for (const json& record :
         results(Words{"collection", "add", collection, "--local", "--max-epsilon", "1e6"} + arguments))
      statuses.push_back(record.at("status"));
    return statuses;
  }

  static void expect_counts(const json& release, int negative, int neutral) {
    EXPECT_EQ(release.at("records"), negative + neutral);
    EXPECT_NEAR(release.at("counts").at("negative").get<double>(), negative, 0.2);
    EXPECT_NEAR(release.at("counts").at("neutral").get<double>(), neutral, 0.2);
  }
};

TEST_F(StoredState, CollectionsAndPoliciesOfVersionTwo) {
  for (int party = 0; party < 3; ++party) {
    const fs::path data = home() / "local" / concat("party", party) / "data";
    fs::create_directories(data / "replicated-z64");
    fs::copy(stored(concat("version-2-privacy-party", party)), data);
    fs::copy(stored(concat("version-2-tiny-party", party, ".shares")), data / "replicated-z64/tiny.shares");
  }
  const json repeated = labels("notes", {"--request-id", "first"});
  const json first = read_json(stored("version-2-privacy-release.json"));
  EXPECT_EQ(repeated.at("repeated"), true);
  EXPECT_EQ(repeated.at("counts"), first.at("counts"));
  EXPECT_EQ(repeated.at("budget").at("releases"), 1);

  EXPECT_EQ(add("notes", {"a", "--id", "4", "--subject", "bob"}), Words{"added"});
  expect_failure(
      4,
      {"collection", "add", "notes", "--local", "a", "--id", "5", "--subject", "ada", "--max-epsilon", "1e6"},
      "ada");
  expect_counts(labels("notes"), 2, 2);
  EXPECT_EQ(results({"collection", "budget", "notes", "--local"}).at(0).at("protocol"), "aby3");

  const json policy = results({"model", "policy", "tiny", "--local"}).at(0);
  EXPECT_EQ(policy.at("weakest_protocol"), "aby3");
  EXPECT_EQ(policy.at("floor").at("epsilon"), 1);
  EXPECT_EQ(policy.at("budget").at("epsilon"), 3);
  EXPECT_NEAR(policy.at("budget").at("spent").get<double>(), 1, 1e-3);
}

TEST_F(StoredState, AHomeWithAJournalAndALocalCollection) {
  fs::copy(stored("version-1-home"), home(), fs::copy_options::recursive);
  // The note ends with where the checkpoint was. Its digest, and the collection's card, must still fit.
  const fs::path note = fs::directory_iterator(home() / "local/checkpoints")->path();
  const std::string lines = read_file(note);
  std::ofstream(note) << lines.substr(0, lines.find('/')) << tiny() << '\n';

  EXPECT_EQ(add("diary", {kGood, "a"}), Words(2, "present"));
  EXPECT_EQ(add("diary", {kGood, "--new-texts"}), Words{"added"});
  expect_counts(labels("diary"), 2, 3);
  const std::string file = folder.write("texts.txt", concat(kGood, "\na\n"));
  EXPECT_THAT(
      results({"collection", "remove", "diary", "--local", "--input", file}),
      testing::AllOf(testing::SizeIs(5),
                     Each(testing::Truly([](const json& each) { return each["status"] == "removed"; }))));
}

}  // namespace
}  // namespace tercet::test
