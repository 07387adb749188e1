#include "net/rpc/backlog.h"

#include <gtest/gtest.h>

#include <utility>

namespace tercet::rpc {
namespace {

TEST(Backlog, CountsBytesUntilTheirMessageIsRead) {
  Backlog backlog;
  backlog.begin(30);
  EXPECT_EQ(backlog.bytes(100), 100);
  backlog.take(80, backlog.newest(), 100);
  EXPECT_EQ(backlog.bytes(100), 20);
}

TEST(Backlog, ForgetsDroppedBytesOnAConnectionThatIsNeverIdle) {
  Backlog backlog;
  std::uint64_t received = 0;
  Backlog::CallNumber older = backlog.begin(received);
  for (int call = 0; call < 100; ++call) {
    received += 400;
    const Backlog::CallNumber newer = backlog.begin(received);
    backlog.end(std::exchange(older, newer), received);
  }
  EXPECT_EQ(backlog.bytes(received + 7), 7);
}

TEST(Backlog, ALongUploadCountsNeitherAgainstItselfNorALaterCall) {
  constexpr std::uint64_t kPart = 1 << 20;
  constexpr std::uint64_t kFraming = 1500;
  Backlog backlog;
  const Backlog::CallNumber upload = backlog.begin(0);
  backlog.begin(0);
  std::uint64_t received = 0;
  for (int part = 0; part < 1'000'000; ++part)
    backlog.take(kPart, backlog.newest(), received += kPart + kFraming);
  EXPECT_EQ(backlog.bytes(received), 0);
  backlog.end(upload, received);
  EXPECT_EQ(backlog.bytes(received), 0);
}

TEST(Backlog, FinishingAnOlderMessageMakesNoRoomForALaterCall) {
  Backlog backlog;
  const Backlog::CallNumber older = backlog.begin(0);
  backlog.begin(500);
  backlog.take(501, older, 901);
  backlog.end(older, 901);
  EXPECT_GE(backlog.bytes(901), 400);
}

}  // namespace
}  // namespace tercet::rpc
