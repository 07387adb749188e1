#include "party/schedule/seating.h"

#include <future>

#include "core/error.h"
#include "tests/support/errors.h"
#include "tests/support/eventually.h"

namespace tercet::schedule {
namespace {

using test::fails_with;
using test::wait_until;
using Seat = std::unique_ptr<Seating::Seat>;

constexpr std::uint64_t kPage = 1 << 20;

class SeatingTest : public testing::Test {
 protected:
  Seat take(const std::shared_ptr<int>& model, std::uint64_t pages, const std::function<void()>& check,
            const char* client) {
    return std::make_unique<Seating::Seat>(seating, Need{model, kPage, pages, limits, client}, check);
  }

  Seat take_at_once(const std::shared_ptr<int>& model, std::uint64_t pages, const char* client = "ada") {
    return take(
        model, pages, [] { fail(ErrorKind::unavailable, "had to wait"); }, client);
  }

  std::future<Seat> queue(const std::shared_ptr<int>& model, std::uint64_t pages,
                          const char* client = "ada") {
    const std::size_t before = seating.waiting();
    auto seat = std::async(std::launch::async, [=, this] {
      return take(
          model, pages, [] {}, client);
    });
    wait_until([&] { return seating.waiting() > before; });
    return seat;
  }

  void expect_wait(const std::shared_ptr<int>& model, std::uint64_t pages, const char* client = "ada") {
    EXPECT_THAT([&] { take_at_once(model, pages, client); },
                fails_with(ErrorKind::unavailable, "had to wait"));
  }

  Limits limits = {10 * kPage, 2};
  Seating seating;
  const std::shared_ptr<int> first = std::make_shared<int>();
  const std::shared_ptr<int> second = std::make_shared<int>();
};

TEST_F(SeatingTest, ASmallRequestDoesNotOvertakeALargeOne) {
  EXPECT_THAT([&] { take_at_once(first, 11); }, fails_with(ErrorKind::refused, "needs 11 MiB"));
  Seat running = take_at_once(first, 6);
  std::future<Seat> large = queue(first, 10);
  expect_wait(first, 1);
  expect_wait(second, 1);
  running.reset();
  EXPECT_EQ(large.get()->place().batch_pages, 10);
  EXPECT_EQ(seating.waiting(), 0);
}

TEST_F(SeatingTest, AFullBatchHoldsUpNoOtherModel) {
  const Seat one = take_at_once(first, 1);
  Seat two = take_at_once(first, 1);
  std::future<Seat> three = queue(first, 1);
  EXPECT_NE(take_at_once(second, 1)->place().batch, one->place().batch);
  two.reset();
  EXPECT_EQ(three.get()->place().batch, one->place().batch);
}

TEST_F(SeatingTest, ABatchIsChargedItsPeakUntilItEndsAndItsIdIsNotReused) {
  Seat seat = take_at_once(first, 8);
  const BatchId id = seat->place().batch;
  std::shared_ptr<Seating::Account> batch = seat->account();
  EXPECT_FALSE(seating.close_if_empty(*batch));
  seat.reset();
  expect_wait(second, 3);
  EXPECT_EQ(take_at_once(first, 8)->place().batch, id);
  EXPECT_TRUE(seating.close_if_empty(*batch));
  EXPECT_NE(take_at_once(first, 2)->place().batch, id);
  seating.release(std::move(batch));
  EXPECT_NO_THROW(take_at_once(second, 10));
}

TEST_F(SeatingTest, TheClientThatHasMostGivesWayAndTheOneThatHasLeastGoesFirst) {
  const Seat older = take_at_once(first, 1);
  Seat newer = take_at_once(first, 1);
  std::future<Seat> third = queue(first, 1);
  EXPECT_FALSE(newer->must_give_way());
  std::future<Seat> stranger = queue(first, 1, "bob");
  EXPECT_TRUE(newer->must_give_way());
  newer.reset();
  Seat bob = stranger.get();
  expect_wait(first, 1, "eve");
  EXPECT_FALSE(older->must_give_way() || bob->must_give_way());
  bob.reset();
}

TEST_F(SeatingTest, TheCacheIsSharedInTheSameWayAlsoAmongModels) {
  limits.sequences = 32;
  for (const auto& model : {first, second}) {
    const std::array seats = {take_at_once(first, 5), take_at_once(first, 5)};
    expect_wait(model, 5, "bob");
    EXPECT_FALSE(seats[0]->must_give_way());
    EXPECT_TRUE(seats[1]->must_give_way());
  }
}

TEST_F(SeatingTest, OneRequestWithMostOfTheCacheGivesWayOnceItHasGotOn) {
  const Seat seat = take_at_once(first, 10);
  expect_wait(first, 1, "bob");
  seat->note({.can_resume_cheaply = true});
  expect_wait(first, 1);
  EXPECT_FALSE(seat->must_give_way());
  expect_wait(first, 1, "bob");
  EXPECT_TRUE(seat->must_give_way());
}

TEST_F(SeatingTest, ARequestThatStandsStillGivesWayToAnotherClient) {
  const std::array seats = {take_at_once(first, 1), take_at_once(first, 1, "bob")};
  Seating::Clock::time_point now;
  for (const bool is_stalled : {false, true, false, true})
    seats[0]->note({is_stalled}, now += std::chrono::seconds(10));
  expect_wait(first, 1, "eve");
  seats[0]->note({true}, now + std::chrono::seconds(3));
  expect_wait(first, 1);
  EXPECT_FALSE(seats[0]->must_give_way());
  expect_wait(first, 1, "eve");
  EXPECT_TRUE(seats[0]->must_give_way());
  EXPECT_FALSE(seats[1]->must_give_way());
}

TEST_F(SeatingTest, ARequestThatWouldStartOverKeepsItsSeatWhileItIsRead) {
  const std::array seats = {take_at_once(first, 1), take_at_once(first, 1, "bob")};
  Seating::Clock::time_point now;
  const auto stall_after_a_step = [&](int seconds) {
    seats[0]->note({.would_start_over = true}, now);
    seats[0]->note({.is_stalled = true, .would_start_over = true}, now);
    seats[0]->note({.is_stalled = true, .would_start_over = true}, now += std::chrono::seconds(seconds));
  };
  for (int step = 0; step < 20; ++step) stall_after_a_step(9);
  expect_wait(first, 1, "eve");
  EXPECT_FALSE(seats[0]->must_give_way());
  stall_after_a_step(11);
  expect_wait(first, 1, "eve");
  EXPECT_TRUE(seats[0]->must_give_way());
}

}  // namespace
}  // namespace tercet::schedule
