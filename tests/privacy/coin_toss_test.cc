#include "privacy/coin_toss.h"

#include <gmock/gmock.h>

#include <set>

#include "net/three_parties.h"
#include "privacy/release.h"
#include "tests/support/errors.h"

namespace tercet::privacy {
namespace {

/// As if a cheater had searched for them.
PairKeys chosen_keys(int party) {
  const auto key = [](int first) { return Key(Sha256().add(concat(first)).finish()); };
  return {key(previous_party(party)), key(party)};
}

TEST(CoinToss, TheHandshakeDoesNotDecideTheNoiseKeys) {
  std::set<std::string> seen;
  for (int party = 0; party < kParties; ++party) seen.insert(to_hex(chosen_keys(party).next.expose_secret()));
  for (int run = 0; run < 2; ++run) {
    std::array<std::array<std::string, 2>, kParties> keys;
    run_three_parties([&](Peers& peers) {
      const PairKeys own = noise_keys(peers, chosen_keys(peers.self()), Protocol::aby3);
      keys.at(peers.self()) = {to_hex(own.previous.expose_secret()), to_hex(own.next.expose_secret())};
    });
    for (int party = 0; party < kParties; ++party) {
      EXPECT_EQ(keys.at(party)[1], keys.at(next_party(party))[0]);
      EXPECT_TRUE(seen.insert(keys.at(party)[1]).second);
    }
  }
}

TEST(CoinToss, APartyCannotChooseItsPartAfterItsCommitment) {
  const auto toss = [] {
    run_three_parties([](Peers& peers) {
      if (peers.self() != 1)
        return static_cast<void>(noise_keys(peers, chosen_keys(peers.self()), Protocol::aby3));
      // It echoes what party 0 committed to, and then what party 0 revealed.
      for (int round = 0; round < 2; ++round) {
        Digest heard{};
        peers.receive(0, heard);
        for (const int other : {0, 2}) peers.send(other, SharedBytes::copy_of(heard), Phase::online);
      }
    });
  };
  EXPECT_THAT(toss, test::fails_with(ErrorKind::cheating, "party 1 changed its part"));
}

TEST(CoinToss, EveryReleaseUnderAby3HasOne) {
  const auto rounds = [](Protocol protocol) {
    const auto prepare = [] {
      return Prepared{{.run = [](Peers& /*peers*/, const ReleaseKeys& keys) {
        static_cast<void>(keys.for_noise());
        return ResultShare();
      }}};
    };
    return run_three_parties(
               [&](Peers& peers) { release(peers, {.prepare = prepare, .protocol = protocol}); })
        .rounds;
  };
  EXPECT_EQ(rounds(Protocol::aby3), rounds(Protocol::masked) + 3);
}

}  // namespace
}  // namespace tercet::privacy
