#include "party/schedule/cache_allocator.h"

#include <future>

#include "core/error.h"
#include "party/schedule/cache_ceiling.h"
#include "tests/support/errors.h"
#include "tests/support/eventually.h"

namespace tercet::schedule {
namespace {

using test::fails_with;
using test::wait_until;
using Reservation = std::unique_ptr<CacheAllocator::Reservation>;

constexpr std::uint64_t kPage = 1 << 20;

class CacheAllocatorTest : public testing::Test {
 protected:
  Reservation take(const std::shared_ptr<int>& model, std::uint64_t pages, const std::function<void()>& check,
                   const char* client) {
    return std::make_unique<CacheAllocator::Reservation>(allocator, Need{model, kPage, pages, limits, client},
                                                         check);
  }

  Reservation take_at_once(const std::shared_ptr<int>& model, std::uint64_t pages,
                           const char* client = "ada") {
    return take(
        model, pages, [] { fail(ErrorKind::unavailable, "had to wait"); }, client);
  }

  std::future<Reservation> queue(const std::shared_ptr<int>& model, std::uint64_t pages,
                                 const char* client = "ada") {
    const std::size_t before = allocator.waiting();
    auto reservation = std::async(std::launch::async, [=, this] {
      return take(
          model, pages, [] {}, client);
    });
    wait_until([&] { return allocator.waiting() > before; });
    return reservation;
  }

  void expect_wait(const std::shared_ptr<int>& model, std::uint64_t pages, const char* client = "ada") {
    EXPECT_THAT([&] { take_at_once(model, pages, client); },
                fails_with(ErrorKind::unavailable, "had to wait"));
  }

  Limits limits = {10 * kPage, 2};
  CacheAllocator allocator;
  const std::shared_ptr<int> first = std::make_shared<int>();
  const std::shared_ptr<int> second = std::make_shared<int>();
};

TEST_F(CacheAllocatorTest, ASmallRequestDoesNotOvertakeALargeOne) {
  EXPECT_THAT([&] { take_at_once(first, 11); }, fails_with(ErrorKind::refused, "needs 11 MiB"));
  Reservation running = take_at_once(first, 6);
  std::future<Reservation> large = queue(first, 10);
  expect_wait(first, 1);
  expect_wait(second, 1);
  running.reset();
  EXPECT_EQ(large.get()->place().batch_pages, 10);
  EXPECT_EQ(allocator.waiting(), 0);
}

TEST_F(CacheAllocatorTest, AFullBatchHoldsUpNoOtherModel) {
  const Reservation one = take_at_once(first, 1);
  Reservation two = take_at_once(first, 1);
  std::future<Reservation> three = queue(first, 1);
  EXPECT_NE(take_at_once(second, 1)->place().batch, one->place().batch);
  two.reset();
  EXPECT_EQ(three.get()->place().batch, one->place().batch);
}

TEST_F(CacheAllocatorTest, ABatchIsChargedItsPeakUntilItEndsAndItsIdIsNotReused) {
  Reservation reservation = take_at_once(first, 8);
  const BatchId id = reservation->place().batch;
  std::shared_ptr<CacheAllocator::Account> batch = reservation->account();
  EXPECT_FALSE(allocator.close_if_empty(*batch));
  reservation.reset();
  expect_wait(second, 3);
  EXPECT_EQ(take_at_once(first, 8)->place().batch, id);
  EXPECT_TRUE(allocator.close_if_empty(*batch));
  EXPECT_NE(take_at_once(first, 2)->place().batch, id);
  allocator.release(std::move(batch));
  EXPECT_NO_THROW(take_at_once(second, 10));
}

TEST_F(CacheAllocatorTest, TheClientThatHasMostGivesWayAndTheOneThatHasLeastGoesFirst) {
  const Reservation older = take_at_once(first, 1);
  Reservation newer = take_at_once(first, 1);
  std::future<Reservation> third = queue(first, 1);
  EXPECT_FALSE(newer->must_give_way());
  std::future<Reservation> stranger = queue(first, 1, "bob");
  EXPECT_TRUE(newer->must_give_way());
  newer.reset();
  Reservation bob = stranger.get();
  expect_wait(first, 1, "eve");
  EXPECT_FALSE(older->must_give_way() || bob->must_give_way());
  bob.reset();
  EXPECT_TRUE(third.get());
}

TEST_F(CacheAllocatorTest, TheCacheIsSharedInTheSameWayAlsoAmongModels) {
  limits.sequences = 32;
  for (const auto& model : {first, second}) {
    const std::array reservations = {take_at_once(first, 5), take_at_once(first, 5)};
    expect_wait(model, 5, "bob");
    EXPECT_FALSE(reservations[0]->must_give_way());
    EXPECT_TRUE(reservations[1]->must_give_way());
  }
}

TEST_F(CacheAllocatorTest, OneRequestWithMostOfTheCacheGivesWayOnceItHasGotOn) {
  const Reservation reservation = take_at_once(first, 10);
  expect_wait(first, 1, "bob");
  reservation->note({.can_resume_cheaply = true});
  expect_wait(first, 1);
  EXPECT_FALSE(reservation->must_give_way());
  expect_wait(first, 1, "bob");
  EXPECT_TRUE(reservation->must_give_way());
}

TEST_F(CacheAllocatorTest, ARequestThatStandsStillGivesWayToAnotherClient) {
  const std::array reservations = {take_at_once(first, 1), take_at_once(first, 1, "bob")};
  CacheAllocator::Clock::time_point now;
  for (const bool is_stalled : {false, true, false, true})
    reservations[0]->note({is_stalled}, now += std::chrono::seconds(10));
  expect_wait(first, 1, "eve");
  reservations[0]->note({true}, now + std::chrono::seconds(3));
  expect_wait(first, 1);
  EXPECT_FALSE(reservations[0]->must_give_way());
  expect_wait(first, 1, "eve");
  EXPECT_TRUE(reservations[0]->must_give_way());
  EXPECT_FALSE(reservations[1]->must_give_way());
}

TEST_F(CacheAllocatorTest, ARequestThatWouldStartOverKeepsItsSeatWhileItIsRead) {
  const std::array reservations = {take_at_once(first, 1), take_at_once(first, 1, "bob")};
  CacheAllocator::Clock::time_point now;
  const auto stall_after_a_step = [&](int seconds) {
    reservations[0]->note({.would_start_over = true}, now);
    reservations[0]->note({.is_stalled = true, .would_start_over = true}, now);
    reservations[0]->note({.is_stalled = true, .would_start_over = true},
                          now += std::chrono::seconds(seconds));
  };
  for (int step = 0; step < 20; ++step) stall_after_a_step(9);
  expect_wait(first, 1, "eve");
  EXPECT_FALSE(reservations[0]->must_give_way());
  stall_after_a_step(11);
  expect_wait(first, 1, "eve");
  EXPECT_TRUE(reservations[0]->must_give_way());
}

TEST(CacheCeiling, RefusesALeaderThatTakesMoreThanThePartyAllows) {
  CacheCeiling ceiling(10 * kPage, std::chrono::milliseconds(0));
  std::optional<CacheCeiling::Peak> first(ceiling);
  CacheCeiling::Peak second(ceiling);
  first->reach(6 * kPage, [] {});
  first->reach(kPage, [] {});
  second.reach(4 * kPage, [] {});
  EXPECT_THAT([&] { second.reach(5 * kPage, [] {}); }, fails_with(ErrorKind::cheating, "cache_mib"));
  first.reset();
  second.reach(10 * kPage, [] {});
}

TEST(CacheCeiling, WaitsForABatchThatHasEndedOnlyAtTheLeader) {
  CacheCeiling ceiling(kPage);
  std::optional<CacheCeiling::Peak> ending(ceiling);
  ending->reach(kPage, [] {});
  CacheCeiling::Peak(ceiling).reach(kPage, [&] { ending.reset(); });
  EXPECT_FALSE(ending.has_value());
}

}  // namespace
}  // namespace tercet::schedule
