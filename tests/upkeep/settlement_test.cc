#include "party/store/settlement.h"

#include <gmock/gmock.h>

#include "tests/upkeep/upkeep_cluster.h"

namespace tercet::test {
namespace {

namespace fs = std::filesystem;

/// Parties that stopped between two sharings of "tiny".
class Settlement : public UpkeepCluster {
 protected:
  Settlement() {
    for (std::string* sharing : {&old_sharing, &new_sharing}) {
      owner.remove_model("tiny");  // So that each has an identity of its own.
      parties.share();
      *sharing = client.open_model("tiny").sharing;
      for (int party = 0; party < kParties; ++party)
        fs::copy_file(parties.share_file(party), kept(party, *sharing));
    }
  }

  /// A letter for each party: 'o' has the old, 's' has staged the new, and 'n' has the new.
  void stop_at(const std::string& states) {
    restart([&] {
      for (int party = 0; party < kParties; ++party) {
        fs::remove_all(data(party, kReplicatedScheme));
        fs::create_directory(data(party, kReplicatedScheme));
        fs::copy_file(kept(party, states[party] == 'n' ? new_sharing : old_sharing),
                      parties.share_file(party));
        if (states[party] == 's') fs::copy_file(kept(party, new_sharing), staged(party));
      }
    });
  }

  [[nodiscard]] fs::path staged(int party) const {
    return data(party, kReplicatedScheme) / concat(".staged-", new_sharing, "-tiny");
  }

  std::string old_sharing;
  std::string new_sharing;

 private:
  [[nodiscard]] fs::path kept(int party, const std::string& sharing) const {
    return parties.path(concat(sharing, party));
  }
};

TEST_F(Settlement, FinishesWhatAnyPartyCommittedAndUndoesTheRest) {
  for (const std::string states : {"oso", "sss", "ssn", "nsn"}) {
    stop_at(states);
    EXPECT_EQ(client.open_model("tiny").sharing,
              states.find('n') == std::string::npos ? old_sharing : new_sharing);
    for (int party = 0; party < kParties; ++party) EXPECT_FALSE(fs::exists(staged(party))) << states;
  }
}

TEST_F(Settlement, KeepsBothWhileAPartyHasLostTheNewAndARecoveryThenFinishes) {
  stop_at("nso");
  EXPECT_THAT([&] { return client.open_model("tiny"); }, testing::Throws<Error>());
  EXPECT_TRUE(fs::exists(staged(1)));
  recover(2);
  EXPECT_EQ(Store(data(2), 2).find("tiny")->header().origin(), new_sharing);
  expect_right_answer(client);
}

// Party 2 might be lying, and then parties 0 and 1 have nothing whole but the new sharing.
TEST_F(Settlement, ARecoveryKeepsWhatThePartyItRecoversHasApplied) {
  stop_at("nss");
  recover(0);
  EXPECT_EQ(Store(data(1), 1).find("tiny")->header().origin(), new_sharing);
}

TEST_F(Settlement, GoesBackIfTheOnlyPartyThatCommittedIsLost) {
  stop_at("nss");
  wipe(0);
  recover(0);
  EXPECT_EQ(Store(data(0), 0).find("tiny")->header().origin(), old_sharing);
  expect_right_answer(client);
}

}  // namespace
}  // namespace tercet::test
