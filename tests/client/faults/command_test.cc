#include "tests/client/command_test.h"

#include "api/privacy_wire.h"
#include "tests/client/faults/trio.h"

namespace tercet::test {
namespace {

using TwoClusterFlags = CommandTest;

TEST_F(TwoClusterFlags, ServeAModelAndACollectionThroughFaults) {
  Trio first;
  Trio second;
  connect_both(first, second).share(tiny("bert-classifier"), "films");
  const Words both = {"--cluster", first.file(), "--cluster", second.file()};
  const Words patient = both + Words{"--patience", "120"};
  const Words promise = {"--epsilon", "1", "--delta", "1e-5"};
  const json made =
      results(Words{"collection", "create", "notes", "--model", "films", "--tokens", "4"} + promise + patient)
          .at(0);
  Trio& home = made.at("cluster") == first.file().string() ? first : second;

  // The retry and the repeated command derive the ids of the first attempt.
  const Words add = Words{"collection", "add", "notes", "a", "b"} + patient;
  home.cut_replies(1, kAddRecordsMethod, {0, 1});
  const std::vector<json> added = results(add);
  EXPECT_THAT(last_messages, testing::HasSubstr("trying again"));
  EXPECT_EQ(results(add), added);

  const Words release = Words{"collection", "release", "notes", "--statistic", "labels"} + promise;
  home.cut_replies(2, kReleaseMethod, {0});
  const json answer = results(release + patient).at(0);
  EXPECT_EQ(answer.at("records"), 2);
  EXPECT_EQ(results(release + patient + Words{"--request-id", answer.at("request_id")}).at(0).at("counts"),
            answer.at("counts"));

  home.take_down(0);
  EXPECT_EQ(results(Words{"classify", "--model", "films", "a"} + both).size(), 1);
  expect_failure(3, release + both + Words{"--patience", "0"}, home.file());
  expect_failure(3, release + patient + Words{"--timeout", "0.3"}, "--timeout of 0.3 s");
  expect_failure(2, Words{"bench", "model", "--model", "films", "--tokens", "4"} + both, "one trio");
}

}  // namespace
}  // namespace tercet::test
