// A party is killed, or its disk fills, at each point at which it syncs, renames or removes a file.

#include <cstdlib>

#include "tests/upkeep/disk_faults/plan.h"
#include "tests/upkeep/upkeep_cluster.h"

namespace tercet::test {
namespace {

using testing::AnyOf;

class Interruption : public UpkeepCluster, public testing::WithParamInterface<DiskFault> {
 protected:
  /// Counts can still be rounded, and a vast budget pays for 500 of these.
  static constexpr privacy::Promise kSlight = {2e3, 1e-5};

  /// Runs `change` with the fault at each point in turn, and `check` after it, which is told whether it
  /// succeeded. A quick run takes one party, and every `stride`th point.
  void sweep(int quick_party, int stride, const std::function<void()>& change,
             const std::function<void(bool)>& check) {
    for (int party = 0; party < kParties; ++party) {
      if (!full_run() && party != quick_party) continue;
      victim = party;
      restart_with_faults();
      int point = 0;
      for (bool struck = true; struck && !HasFailure(); point += full_run() ? 1 : stride) {
        SCOPED_TRACE(concat("party ", party, ", point ", point));
        plan_->points_left = point;
        plan_->fault = GetParam();
        const bool succeeded = succeeds(change);
        plan_->fault = DiskFault::none;
        struck = plan_->points_left < 0;
        EXPECT_TRUE(struck || succeeded);
        if (struck && GetParam() == DiskFault::kill) restart_with_faults();
        check(succeeded);
      }
      EXPECT_GT(point, stride);
      restart_party(party);
    }
  }

  void restart_with_faults(const std::function<void()>& meanwhile = [] {}) {
    const std::string library = bin_folder().parent_path() / "lib/libdisk_faults.so";
    setenv("LD_PRELOAD", library.c_str(), 1);
    setenv(kFaultPlanVariable, plan_file_.c_str(), 1);
    restart_party(victim, meanwhile);
    unsetenv("LD_PRELOAD");
  }

  /// All three pairs of disks give the same weights.
  [[nodiscard]] Words whole_weights() const {
    Words first = weights();
    EXPECT_TRUE(combine(weights_on(data(1), 1), weights_on(data(2), 2)) == first);
    EXPECT_TRUE(combine(weights_on(data(2), 2), weights_on(data(0), 0)) == first);
    return first;
  }

  int victim = 0;

 private:
  static bool succeeds(const std::function<void()>& change) try {
    change();
    return true;
  } catch (const Error& error) {
    EXPECT_NE(error.kind(), ErrorKind::cheating) << error.what();
    return false;
  }

  const std::filesystem::path plan_file_ = parties.folder.write("plan", std::string(sizeof(FaultPlan), '\0'));
  FaultPlan* const plan_ = map_fault_plan(plan_file_.c_str());
};

INSTANTIATE_TEST_SUITE_P(By, Interruption, testing::Values(DiskFault::kill, DiskFault::full),
                         [](const auto& each) {
                           return each.param == DiskFault::kill ? "AKill" : "AFullDisk";
                         });

TEST_P(Interruption, OfSharingLeavesTheOldModelOrTheNew) {
  const Words expected = weights();
  Model model = *tiny_model();
  std::string label = model.card.labels[0];
  sweep(
      1, 1,
      [&] {
        model.card.labels[0] = random_id();
        owner.share_model("tiny", model);
      },
      [&](bool succeeded) {
        const std::string found = client.open_model("tiny").card.labels[0];
        EXPECT_THAT(found, AnyOf(model.card.labels[0], succeeded ? "" : label));
        label = found;
        EXPECT_TRUE(whole_weights() == expected);
        expect_right_answer(client);
      });
}

// Under aby3 a release stops at a record that only some parties hold.
TEST_P(Interruption, OfAddingLeavesAllOfABatchOrNone) {
  owner.share_model("tiny", *tiny_model(), {}, {Protocol::aby3});
  notes =
      owner.create_collection({"notes", "tiny", kVast, {.tokens = kTokens, .terms = true}, Protocol::aby3});
  const auto add_two = [&] {
    contributor.add_records(notes, batch_of({5, 6}), {{keyed(random_id())}, {keyed(random_id())}});
  };
  add_two();
  std::size_t records = 2;
  sweep(2, 3, add_two, [&](bool succeeded) {
    const std::size_t found = counted(kSlight).size();
    EXPECT_THAT(found, AnyOf(records + 2, succeeded ? 0 : records));
    records = found;
  });
}

TEST_P(Interruption, OfARefreshLosesNothing) {
  create();
  add(contributor, {5, 6});
  const Words expected = weights();
  const std::vector<double> answer = terms(kSlight, "first").answer.values;
  sweep(
      0, 4, [&] { refresh(); },
      [&](bool /*succeeded*/) {
        expect_right_answer(client);
        EXPECT_TRUE(whole_weights() == expected);
        EXPECT_THAT(counted(kSlight), testing::ElementsAre(5, 6));
        EXPECT_EQ(terms(kSlight, "first").answer.values, answer);
      });
}

TEST_P(Interruption, OfAReleaseIsPaidForOnce) {
  create();
  add(contributor, {5, 6});
  std::string id;
  std::uint64_t releases = 0;
  sweep(
      1, 5, [&] { terms(kSlight, id = random_id()); },
      [&](bool /*succeeded*/) { EXPECT_EQ(terms(kSlight, id).spending.releases, ++releases); });
}

TEST_P(Interruption, OfARecoveryCanBeRepeated) {
  create();
  add(contributor, {5, 6});
  const Words expected = weights();
  wipe(2);
  sweep(
      2, 11, [&] { recover(2); },
      [&](bool /*succeeded*/) {
        EXPECT_EQ(recover(2), "");
        EXPECT_TRUE(whole_weights() == expected);
        EXPECT_THAT(counted(kSlight), testing::ElementsAre(5, 6));
        const auto erase = [&] { std::filesystem::remove_all(data(2)); };
        victim == 2 ? restart_with_faults(erase) : restart_party(2, erase);
      });
}

}  // namespace
}  // namespace tercet::test
