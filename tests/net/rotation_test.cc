#include <atomic>

#include "tests/net/trio.h"
#include "tests/support/errors.h"

namespace tercet::rpc {
namespace {

using namespace std::chrono_literals;
using test::fails_with;
using testing::HasSubstr;

Credentials new_key(int party) {
  return self_sign({.name = concat("party ", party), .party = party}, std::chrono::days(1));
}

void update_all(Trio& trio) {
  for (int party = 0; party < kParties; ++party) trio.update(party);
}

/// Passes messages round the ring until party 0 sees `done`, and counts the laps.
void circulate(int self, MeshChannel& session, const std::atomic<bool>& done, std::atomic<int>& laps) {
  std::vector<std::byte> message(100'000);
  for (; message[0] == std::byte{0}; laps += self == 0 ? 1 : 0) {
    if (self == 0) {
      message[0] = static_cast<std::byte>(done.load());
    } else {
      session.receive(self - 1, message);
    }
    session.send((self + 1) % kParties, SharedBytes::copy_of(message), 0);
    if (self == 0) session.receive(2, message);
  }
}

TEST(Rotation, ASessionOutlivesTheKeysOfAllThreeParties) {
  Trio trio;
  std::atomic<bool> done = false;
  std::atomic<int> laps = 0;
  auto running = std::async(std::launch::async, [&] {
    trio.run("long", [&](int self, MeshChannel& session) { circulate(self, session, done, laps); });
  });
  for (int party = 0; party < kParties; ++party) {
    const Credentials next = trio.options.at(party).credentials = new_key(party);
    trio.endpoints.at(party).trust += next.certificate;
    for (const int step : {1, 2, 0}) trio.update((party + step) % kParties);
    EXPECT_TRUE(eventually([&] {
      return trio[party].has_settled() && trio[0].has_settled() && trio[1].has_settled() &&
             trio[2].has_settled();
    }));
    trio.endpoints.at(party).trust = next.certificate;
    update_all(trio);
  }
  const int before = laps;
  EXPECT_TRUE(
      eventually([&] { return laps > before + 10 || running.wait_for(0s) == std::future_status::ready; }));
  done = true;
  EXPECT_NO_THROW(running.get());
}

TEST(Rotation, APeerThatIsNoLongerPinnedLosesItsLinksAndItsReplacementGetsThem) {
  Trio trio;
  MeshChannel session(trio[0], "open");
  const Credentials replacement = new_key(1);
  trio.endpoints[1].trust = replacement.certificate;
  trio.update(0);
  std::array<std::byte, 1> message{};
  EXPECT_THAT([&] { session.receive(1, message); },
              fails_with(ErrorKind::unavailable, trio.endpoints[1].text()));
  EXPECT_TRUE(eventually([&] { return trio[0].links()[0].fault == Fault::certificate; }));
  EXPECT_TRUE(eventually([&] { return trio[1].links()[0].fault == Fault::certificate; }));

  trio.endpoints[1].address = free_loopback_addresses()[0];
  trio.update(0);
  trio.update(2);
  EXPECT_TRUE(eventually([&] { return trio[2].links()[1].fault == Fault::port; }));
  trio.stop(1);
  trio.options[1].credentials = replacement;
  trio.start(1);
  for (int party = 0; party < kParties; ++party) EXPECT_FALSE(trio[party].await_peers(1min));
  EXPECT_EQ(trio[0].endpoint(1).trust, replacement.certificate);
}

TEST(Rotation, APeerUnderAnAuthorityCanBeRevoked) {
  Trio trio;
  trio.options[0].roster.revoked.keys[read_identity(trio.options[2].credentials.certificate).key_digest] =
      "party 2";
  trio.update(0);
  EXPECT_TRUE(
      eventually([&] { return trio[0].links()[1].problem.find("it is revoked") != std::string::npos; }));
  EXPECT_TRUE(eventually([&] { return trio[2].links()[0].fault == Fault::certificate; }));
  EXPECT_EQ(trio[0].links()[0].fault, Fault::none);
}

TEST(Rotation, AKeyThatWasNotPinnedFirstLeavesTheLinksUpAndIsReported) {
  Trio trio;
  trio.options[1].credentials = new_key(1);
  trio.update(1);
  EXPECT_TRUE(eventually([&] { return !trio[1].links()[0].problem.empty(); }));
  EXPECT_THAT(trio[1].links()[0].problem, HasSubstr("did not accept the certificate"));
  EXPECT_EQ(trio[1].links()[0].fault, Fault::none);
}

}  // namespace
}  // namespace tercet::rpc
