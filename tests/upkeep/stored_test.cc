#include "api/trust/consent.h"
#include "tests/upkeep/upkeep_cluster.h"

namespace tercet::test {
namespace {

namespace fs = std::filesystem;
using testing::DoubleNear;

using StoredVersionThree = UpkeepCluster;

// scripts/make_stored_state.sh wrote the files. Never write them again: they stand for what users have
// stored.
TEST_F(StoredVersionThree, OpensAndItsSealsHold) {
  restart([&] {
    for (int party = 0; party < kParties; ++party) {
      fs::copy(source_folder() / concat("tests/data/stored/version-3-party", party), data(party),
               fs::copy_options::overwrite_existing | fs::copy_options::recursive);
      fs::rename(data(party, "tiny.shares"), parties.share_file(party));
    }
  });
  const auto with_consent = [&](int party) { upkeep::require_consent(data(0), {.party = party}); };
  EXPECT_THAT([&] { with_consent(2); }, refused("only for party 1"));
  EXPECT_THAT([&] { with_consent(1); }, refused("another certificate"));

  const auto expect_whole = [&] {
    notes = analyst.open_collection("notes");
    const privacy::Query query = {.statistic = privacy::Statistic::labels, .promise = {1e5, 1e-5}};
    const NoisedResult repeated = analyst.release(notes, query, "first");
    EXPECT_TRUE(repeated.repeated);
    EXPECT_THAT(repeated.answer.values,
                testing::ElementsAre(1.0105743408203125, 2.0014190673828125, -0.005462646484375));
    EXPECT_THAT(analyst.release(notes, query, "").answer.values,
                testing::ElementsAre(DoubleNear(1, 0.2), DoubleNear(2, 0.2), DoubleNear(0, 0.2)));
  };
  expect_whole();
  const Words before = weights();
  wipe(1);
  EXPECT_EQ(recover(1), "");
  expect_whole();
  EXPECT_TRUE(weights() == before);
  EXPECT_EQ(contributor.add_records(notes, random_batch(1, 8, 0), {{keyed(4), "cy"}}).records.at(0),
            Added::added);
}

}  // namespace
}  // namespace tercet::test
