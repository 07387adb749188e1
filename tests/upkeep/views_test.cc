// What each party receives during upkeep, and what a party can do by changing what it sends.

#include <gmock/gmock.h>

#include "client/cluster/upkeep.h"
#include "tests/cluster/interposed_cluster.h"
#include "tests/cluster/test_cluster.h"
#include "tests/upkeep/disks.h"

namespace tercet::test {
namespace {

namespace fs = std::filesystem;

/// A party's weights, records and answers.
using Holdings = std::array<Held, 3>;

class UpkeepViews : public testing::Test {
 protected:
  UpkeepViews() {
    admin.share_model("tiny", *tiny_model());
    notes = admin.create_collection({"notes", "tiny", {1e3, 1e-5}, {4, true, true, true}});
    admin.add_records(notes, random_batch(2, 4, 0), {{"keyed:a."}, {"keyed:b."}});
    release("first");
  }

  NoisedResult release(const std::string& id) {
    return admin.release(notes, {.statistic = privacy::Statistic::terms, .promise = {1, 1e-5}, .term_cap = 1},
                         id);
  }

  [[nodiscard]] fs::path data(int party) const { return parties.path(concat("party", party, "/data")); }

  [[nodiscard]] Holdings holdings(int party) const {
    return {weights_on(data(party), party), records_on(data(party), party), answers_on(data(party), party)};
  }

  /// What the disks of this party and the next add up to.
  [[nodiscard]] std::array<Words, 3> secrets(int party = 0) const {
    const Holdings own = holdings(party);
    const Holdings next = holdings(next_party(party));
    return {combine(own[0], next[0]), combine(own[1], next[1]), combine(own[2], next[2])};
  }

  void empty(int party) const {
    Store(data(party), party).remove("tiny");
    collection::Store(data(party), party).erase("notes");
  }

  /// All the bytes that each party receives from the other two.
  std::array<std::string, kParties> watch(const std::function<void()>& action) {
    std::mutex mutex;
    std::array<std::string, kParties> received;
    for (int party = 0; party < kParties; ++party) {
      parties.set_conduct(party, {.message = [&](int, int to, std::size_t, std::vector<std::byte>& message) {
                            const std::lock_guard lock(mutex);
                            received.at(to).append(reinterpret_cast<const char*>(message.data()),
                                                   message.size());
                          }});
    }
    action();
    for (int party = 0; party < kParties; ++party) parties.set_conduct(party, {});
    return received;
  }

  InterposedCluster parties;
  Cluster admin{parties.path("admin.toml")};
  RemoteCollection notes;
};

/// How many of a component's words, seeds and salts are among the bytes, at any offset.
std::size_t leaked(const std::string& bytes, const Holdings& holdings, std::size_t side) {
  Words seen;
  for (std::size_t at = 0; at + 8 <= bytes.size(); ++at) std::memcpy(&seen.emplace_back(), &bytes[at], 8);
  std::ranges::sort(seen);
  std::size_t count = 0;
  for (const Held& held : holdings) {
    for (const Word word : held.components.at(side)) count += std::ranges::binary_search(seen, word) ? 1 : 0;
    for (const std::string& key : held.keys.at(side)) count += bytes.find(key) != std::string::npos ? 1 : 0;
  }
  return count;
}

TEST_F(UpkeepViews, NoPartyReceivesAnyOfTheComponentThatItLacks) {
  for (int lost = 0; lost < kParties; ++lost) {
    const std::array before = {holdings(0), holdings(1), holdings(2)};
    empty(lost);
    const auto received = watch([&] {
      recover_party(parties.path("admin.toml"), lost);
      release(concat("after ", lost));
    });
    for (int party = 0; party < kParties; ++party) {
      // It is the next party's second.
      EXPECT_EQ(leaked(received.at(party), before.at(next_party(party)), 1), 0);
      EXPECT_EQ(leaked(received.at(party), holdings(next_party(party)), 1), 0);
      for (std::size_t side = 0; side < 2; ++side)
        EXPECT_EQ(leaked(received.at(party), before.at(party), side) > 0, party == lost);
    }
  }
}

// Party 0 is sent c2 less the new c2. Without a new c2 that it cannot know, that would complete the weights.
TEST_F(UpkeepViews, WhatARefreshAddsToAComponentIsNewEachTimeAndInEachTensor) {
  std::set<Word> differences;
  std::size_t count = 0;
  for (int round = 0; round < 2; ++round) {
    const Holdings before = holdings(2);
    refresh_shares(parties.path("admin.toml"));
    const Holdings after = holdings(2);
    for (std::size_t kind = 0; kind < before.size(); ++kind) {
      for (std::size_t side = 0; side < 2; ++side) {
        const Words& fresh = after.at(kind).components.at(side);
        for (std::size_t i = 0; i < fresh.size(); ++i)
          differences.insert({fresh[i], fresh[i] - before.at(kind).components.at(side).at(i)});
        count += 2 * fresh.size();
      }
    }
  }
  EXPECT_EQ(differences.size(), count);
}

// Each message of a recovery and its refresh, or a sample of them, gets a flipped bit in turn.
TEST_F(UpkeepViews, NoAlteredMessageChangesASecret) {
  const std::array<Words, 3> expected = secrets();
  constexpr int kLost = 1;
  const int stride = full_run() ? 1 : 97;
  int caught = 0;
  for (int liar = 0; liar < kParties; ++liar) {
    std::atomic<int> sent = 0;
    for (int target = liar; target == liar || sent > target - stride; target += stride) {
      SCOPED_TRACE(concat("party ", liar, ", message ", target));
      empty(kLost);
      sent = 0;
      parties.set_conduct(liar, {.message = [&](int, int, std::size_t, std::vector<std::byte>& message) {
                            if (sent++ == target) message.at(message.size() / 2) ^= std::byte{1};
                          }});
      try {
        recover_party(parties.path("admin.toml"), kLost);
      } catch (const Error& error) {
        caught += error.kind() == ErrorKind::cheating ? 1 : 0;
      }
      parties.set_conduct(liar, {});
      recover_party(parties.path("admin.toml"), kLost);
      for (int party = 0; party < kParties; ++party) ASSERT_TRUE(secrets(party) == expected);
    }
  }
  EXPECT_GT(caught, 6);
}

}  // namespace
}  // namespace tercet::test
