#include <atomic>
#include <random>

#include "tests/net/trio.h"
#include "tests/support/errors.h"

namespace tercet::rpc {
namespace {

using namespace std::chrono_literals;
using test::fails_with;

std::vector<std::byte> pattern(std::size_t size, std::size_t seed) {
  std::minstd_rand random(seed + 1);
  std::vector<std::byte> bytes(size);
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random() >> 8);
  return bytes;
}

void send(MeshChannel& session, int to, std::size_t size, std::uint32_t seed = 0) {
  session.send(to, SharedBytes::copy_of(pattern(size, seed)), seed);
}

void expect(MeshChannel& session, int from, std::size_t size, std::uint32_t seed = 0) {
  std::vector<std::byte> got(size);
  EXPECT_EQ(session.receive(from, got), seed);
  EXPECT_TRUE(got == pattern(size, seed)) << size << " bytes from party " << from;
}

TEST(MeshChannel, KeepsOrderAndContentAtOddSizesOverAnyNumberOfConnections) {
  const std::vector<std::size_t> sizes = {0, 1,   3'000'001, 19,  65'536, 65'537,
                                          0, 989, 2'097'153, 111, 131'071};
  for (const int connections : {1, 3, 4}) {
    Trio trio({.connections = connections});
    trio.run("odd", [&](int self, MeshChannel& session) {
      for (const int step : {1, 2}) {
        for (std::uint32_t i = 0; i < sizes.size(); ++i)
          send(session, (self + step) % 3, sizes[i], 3 * i + self);
      }
      for (const int from : {(self + 1) % 3, (self + 2) % 3}) {
        for (std::uint32_t i = 0; i < sizes.size(); ++i) expect(session, from, sizes[i], 3 * i + from);
      }
    });
  }
}

TEST(MeshChannel, BundlesKeepEachMessagesOrderContentAndRound) {
  // More than one bundle holds, by number and by size, around one that travels alone.
  std::vector<std::size_t> sizes = {0, 19, 0, 40'000, 30'000, 1, 300'001, 7};
  sizes.resize(600, 3);
  const auto round_of = [](std::size_t i) { return i < 500 ? 5U : 6U; };
  Trio trio;
  trio.run("bundles", [&](int self, MeshChannel& session) {
    session.bundle([&] {
      for (std::size_t i = 0; i < sizes.size(); ++i) {
        for (const int step : {1, 2})
          session.send((self + step) % 3, SharedBytes::copy_of(pattern(sizes[i], i)), round_of(i));
      }
    });
    for (const int from : {(self + 1) % 3, (self + 2) % 3}) {
      for (std::size_t i = 0; i < sizes.size(); ++i) {
        std::vector<std::byte> got(sizes[i]);
        EXPECT_EQ(session.receive(from, got), round_of(i));
        EXPECT_TRUE(got == pattern(sizes[i], i)) << i;
      }
    }
  });
}

TEST(Frame, IsMalformedUnlessItsPartsFillItsPayload) {
  Frame frame = {
      .kind = Frame::Kind::data, .parts = {2, 3}, .payload = {SharedBytes::copy_of(pattern(5, 0))}};
  EXPECT_EQ(decode_frame(encode_frame(frame)).unbundled().at(1).size, 3);
  frame.parts.back() = 4;
  EXPECT_THAT([&] { decode_frame(encode_frame(frame)); }, fails_with(ErrorKind::cheating, "malformed"));
}

TEST(Frame, OnlyTheLastOfAMessageMayBeSmall) {
  const auto decode = [](std::size_t offset, std::size_t size) {
    return decode_frame(encode_frame({.kind = Frame::Kind::data,
                                      .size = kLeastPart + 1,
                                      .offset = offset,
                                      .payload = {SharedBytes::copy_of(pattern(size, 0))}}));
  };
  EXPECT_EQ(decode(0, kLeastPart).offset, 0);
  EXPECT_EQ(decode(kLeastPart, 1).offset, kLeastPart);
  EXPECT_THAT([&] { decode(0, kLeastPart - 1); }, fails_with(ErrorKind::cheating, "malformed"));
  EXPECT_THAT([&] { decode(kLeastPart, 0); }, fails_with(ErrorKind::cheating, "malformed"));
}

TEST(MeshChannel, SeesFramesAndFailuresWhetherItSpinsOrSleeps) {
  for (const std::chrono::microseconds spin_time : {0us, 50us, 60'000'000us}) {
    Trio trio({.spin_time = spin_time});
    trio.run("ring", [](int self, MeshChannel& session) {
      for (std::uint32_t round = 0; round < 10; ++round) {
        send(session, (self + 1) % 3, 1 + 11'111 * round, round);
        expect(session, (self + 2) % 3, 1 + 11'111 * round, round);
      }
    });
    MeshChannel waiting(trio[0], "doomed");
    MeshChannel(trio[1], "doomed").abort(Error(ErrorKind::cheating, "the shares differ"));
    EXPECT_THAT([&] { expect(waiting, 2, 1); }, fails_with(ErrorKind::cheating, "the shares differ"));
  }
}

TEST(MeshChannel, ConcurrentSessionsStayApart) {
  Trio trio;
  std::vector<std::future<void>> runs;
  runs.reserve(8);
  for (std::uint32_t id = 0; id < 8; ++id) {
    runs.push_back(std::async(std::launch::async, [&, id] {
      trio.run(std::to_string(id), [&](int self, MeshChannel& session) {
        for (std::uint32_t round = 0; round < 20; ++round) {
          const std::size_t size = round % 2 == 0 ? 17 : 70'001;
          send(session, (self + 1) % 3, size, 100 * id + round);
          expect(session, (self + 2) % 3, size, 100 * id + round);
        }
      });
    }));
  }
  for (auto& run : runs) run.get();
}

TEST(MeshChannel, TwoPartiesMayBothSendMoreSmallMessagesThanTheSocketsHold) {
  Trio trio;
  trio.run("burst", [](int self, MeshChannel& session) {
    if (self == 2) return;
    for (std::uint32_t round = 0; round < 10; ++round) {  // After which each is reading for itself.
      send(session, 1 - self, 100, round);
      expect(session, 1 - self, 100, round);
    }
    std::vector<std::byte> message = pattern(60'000, 0);
    const SharedBytes bytes = SharedBytes::copy_of(message);
    for (std::uint32_t i = 0; i < 500; ++i) session.send(1 - self, bytes, i);
    for (std::uint32_t i = 0; i < 500; ++i) EXPECT_EQ(session.receive(1 - self, message), i);
  });
}

TEST(MeshChannel, ThrottleHoldsBackAStalledSessionAndNoOther) {
  constexpr std::size_t kMessage = 1 << 18;
  Trio trio({.backlog = 4 * kMessage});
  MeshChannel sender(trio[2], "stalled");
  MeshChannel receiver(trio[0], "stalled");
  const MeshChannel third(trio[1], "stalled");
  std::atomic<int> passed = 0;
  auto sending = std::async(std::launch::async, [&] {
    for (std::uint32_t i = 0; i < 20; ++i, ++passed) {
      send(sender, 0, kMessage, i);
      sender.throttle(0);
    }
  });
  while (passed < 4) std::this_thread::sleep_for(1ms);

  trio.run("other", [&](int self, MeshChannel& session) {
    if (self == 2) send(session, 0, 10 * kMessage);
    if (self == 0) expect(session, 2, 10 * kMessage);
  });
  EXPECT_EQ(passed, 4);

  for (std::uint32_t i = 0; i < 20; ++i) expect(receiver, 2, kMessage, i);
  sending.get();
}

TEST(MeshChannel, DataWaitsForASessionThatStartsLate) {
  Trio trio;
  {
    MeshChannel early(trio[2], "late");
    send(early, 0, 100'000);
    early.finish();
  }
  MeshChannel late(trio[0], "late");
  expect(late, 2, 100'000);
  EXPECT_THAT([&] { expect(late, 2, 1); }, fails_with(ErrorKind::cheating, "finished without sending"));
}

TEST(MeshChannel, DataThatNobodyTakesIsBounded) {
  Trio trio({.most_held = 1 << 20, .most_early = 1 << 19});
  MeshChannel early(trio[2], "early");
  send(early, 0, 1 << 19);
  EXPECT_THAT([&] { expect(early, 0, 1); }, fails_with(ErrorKind::refused, "party 0: too much data"));

  const MeshChannel idle(trio[0], "idle");
  MeshChannel flood(trio[2], "idle");
  send(flood, 0, 1 << 20);
  EXPECT_THAT([&] { expect(flood, 0, 1); }, fails_with(ErrorKind::refused, "party 0: too much data"));
}

TEST(MeshChannel, GivesUpOnAPeerThatNeverJoins) {
  Trio trio({.join_time = 200ms});
  MeshChannel lonely(trio[1], "lonely");
  EXPECT_THAT([&] { expect(lonely, 2, 1); }, fails_with(ErrorKind::unavailable, "did not get the request"));
}

TEST(MeshChannel, GivesUpOnAPeerThatNeverSends) {
  Trio trio({.patience = {.stall = 200ms}});
  MeshChannel waiting(trio[0], "stuck");
  EXPECT_THAT([&] { expect(waiting, 1, 1); }, fails_with(ErrorKind::unavailable, trio.endpoints[1].text()));
}

TEST(MeshChannel, WaitsBeyondTheStallTimeForAPeerInAQueueButNotForEver) {
  Trio trio({.patience = {.stall = 2s, .wait = 3s}});
  MeshChannel waiting(trio[0], "queue");
  MeshChannel queued(trio[1], "queue");
  const std::jthread checking([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(10ms)) queued.check();
  });
  EXPECT_THAT([&] { expect(waiting, 1, 1); }, fails_with(ErrorKind::unavailable, "raise wait_seconds"));
}

TEST(MeshChannel, FailsWhenThePartiesWaitForEachOther) {
  Trio trio;
  const auto withheld = fails_with(ErrorKind::unavailable, "one has withheld a message");
  const auto wait_in_a_circle = [](int self, MeshChannel& session) {
    send(session, (self + 1) % 3, 5);
    expect(session, (self + 2) % 3, 5);
    try {
      expect(session, (self + 2) % 3, 5);
    } catch (const Error& error) {
      throw session.abort(error);
    }
  };
  EXPECT_THAT([&] { trio.run("circle", wait_in_a_circle); }, withheld);
}

TEST(MeshChannel, AChainOfWaitsThatEndsInWorkIsNoCircle) {
  Trio trio;
  trio.run("chain", [](int self, MeshChannel& session) {
    if (self == 0) std::this_thread::sleep_for(1400ms);  // Until the others have said what they wait for.
    for (int lap = 0; lap < 3; ++lap) {
      if (self == 0) send(session, 1, 5);
      expect(session, (self + 2) % 3, 5);
      if (self != 0) send(session, (self + 1) % 3, 5);
    }
  });
}

TEST(MeshChannel, APartyThatHasFinishedIsNeededUntilTheOthersHave) {
  Trio trio;
  MeshChannel first(trio[0], "uneven");
  MeshChannel second(trio[1], "uneven");
  EXPECT_THAT([&] { first.await_others(0ms); },
              fails_with(ErrorKind::unavailable, "did not get the request"));
  MeshChannel(trio[2], "uneven").finish();
  first.await_others(1min);
  first.finish();
  EXPECT_TRUE(trio[2].is_needed());
  second.finish();
  EXPECT_TRUE(eventually([&] { return !trio[2].is_needed(); }));
}

TEST(MeshChannel, AbortCarriesTheKindAndTheMessage) {
  Trio trio;
  MeshChannel waiting(trio[0], "doomed");
  MeshChannel(trio[1], "doomed").abort(Error(ErrorKind::cheating, "the shares differ"));
  const auto aborted = fails_with(ErrorKind::cheating, "party 1: the shares differ");
  EXPECT_THAT([&] { expect(waiting, 2, 1); }, aborted);
  EXPECT_THAT([&] { send(waiting, 2, 1); }, aborted);
  MeshChannel late(trio[2], "doomed");
  EXPECT_THAT([&] { expect(late, 0, 1); }, aborted);
}

TEST(MeshChannel, StopsWhenCancelled) {
  Trio trio;
  MeshChannel session(trio[0], "cancelled", [] { return true; });
  EXPECT_THAT([&] { expect(session, 1, 1); }, fails_with(ErrorKind::unavailable, "connection to the client"));
}

TEST(MeshChannel, RefusesAMessageOfAnotherSize) {
  Trio trio;
  MeshChannel sender(trio[0], "sizes");
  MeshChannel receiver(trio[1], "sizes");
  send(sender, 1, 9);
  EXPECT_THAT([&] { expect(receiver, 0, 8); }, fails_with(ErrorKind::cheating, "9 bytes where 8"));
}

TEST(MeshChannel, AnIdServesOnce) {
  Trio trio;
  const auto reuse = [&] { const MeshChannel again(trio[0], "once"); };
  {
    MeshChannel first(trio[0], "once");
    EXPECT_THAT(reuse, fails_with(ErrorKind::refused, "new id"));
    EXPECT_NO_THROW(first.check());
  }
  EXPECT_THAT(reuse, fails_with(ErrorKind::refused, "new id"));
}

TEST(MeshChannel, NamesAStoppedPeerAndWorksAfterItsRestart) {
  Trio trio;
  const auto names_it = fails_with(ErrorKind::unavailable, trio.endpoints[2].text());
  {
    MeshChannel session(trio[0], "before");
    trio.stop(2);
    EXPECT_THAT([&] { expect(session, 1, 1); }, names_it);
  }
  EXPECT_THAT([&] { const MeshChannel session(trio[1], "during"); }, names_it);
  trio.start(2);
  for (int party = 0; party < kParties; ++party) EXPECT_FALSE(trio[party].await_peers(1min));
  trio.run("after", [](int self, MeshChannel& session) {
    send(session, (self + 1) % 3, 50'000);
    expect(session, (self + 2) % 3, 50'000);
  });
}

}  // namespace
}  // namespace tercet::rpc
