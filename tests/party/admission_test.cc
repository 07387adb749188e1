#include "party/serve/admission.h"

#include <optional>
#include <thread>

#include "core/error.h"
#include "party/serve/client_load.h"
#include "tests/support/errors.h"
#include "tests/support/eventually.h"

namespace tercet {
namespace {

using test::fails_with;
using Queue = Admission::Queue;

class Admitting : public testing::Test {
 protected:
  Admission& party(int number, const PartyLimits& limits) {
    return admission_.emplace(number, limits, [this](const char* limit) { refusals.emplace_back(limit); });
  }

  std::unique_ptr<Admission::Place> enter(
      const char* client, Queue queue = Queue::encoders, const Admission::Check& check = [] {}) {
    return std::make_unique<Admission::Place>(*admission_, queue, client, check);
  }

  static auto overloaded(const std::string& limit) {
    return fails_with(ErrorKind::unavailable, concat("its ", limit, ". Try again later"));
  }

  std::vector<std::string> refusals;

 private:
  std::optional<Admission> admission_;
};

TEST_F(Admitting, TurnsGoToClientsInRotationAndToEachOnesRequestsInOrder) {
  Admission& admission = party(0, {.max_running = 1});
  const auto first = enter("ada");
  Admission::Ticket running(*first);
  running.wait_for_turn([] {});
  std::vector<std::string> order;
  std::list<std::jthread> threads;
  for (const std::string name : {"ada 1", "ada 2", "ada 3", "bob 1", "bob 2"}) {
    threads.emplace_back([&, name] {
      const auto place = enter(name.substr(0, 3).c_str());
      Admission::Ticket ticket(*place);
      ticket.wait_for_turn([] {});
      order.push_back(name);
    });
    test::wait_until([&] { return admission.waiting_for_turns() == std::ssize(threads); });
  }
  running.end_turn();
  threads.clear();
  EXPECT_THAT(order, testing::ElementsAre("ada 1", "bob 1", "ada 2", "bob 2", "ada 3"));
}

TEST_F(Admitting, ANewcomerDisplacesTheNewestWaitingRequestOfTheClientThatHasMost) {
  party(0, {.max_running = 1, .max_requests = 4});
  const std::array ada = {enter("ada"), enter("ada"), enter("ada"), enter("ada")};
  const auto is_displaced = [](const auto& place) { return place->displaced().stop_requested(); };
  Admission::Ticket running(*ada[3]);
  running.wait_for_turn([] {});
  EXPECT_THAT([&] { enter("ada"); }, overloaded("max_requests"));

  std::list<std::unique_ptr<Admission::Place>> bob;
  EXPECT_THAT([&] { Admission::Ticket(*ada[2]).wait_for_turn([&] { bob.push_back(enter("bob")); }); },
              fails_with(ErrorKind::unavailable, "Try again later"));
  EXPECT_EQ(std::ranges::count_if(ada, is_displaced), 1);
  bob.push_back(enter("bob"));
  EXPECT_TRUE(is_displaced(ada[1]));
  for (const char* client : {"ada", "bob"}) EXPECT_THAT([&] { enter(client); }, overloaded("max_requests"));
  EXPECT_EQ(std::ranges::count_if(ada, is_displaced), 2);
}

TEST_F(Admitting, ADisplacedRequestThatLingersCountsAgainstItsOwnClientAlone) {
  party(0, {.max_requests = 2});
  std::list<std::unique_ptr<Admission::Place>> lingering;
  for (const char* client : {"ada", "eve", "joe"}) {
    const auto older = enter(client, Queue::decoders);
    lingering.push_back(enter(client, Queue::decoders));
    EXPECT_NO_THROW(enter("bob", Queue::decoders));
    EXPECT_TRUE(lingering.back()->displaced().stop_requested());
    EXPECT_THAT([&] { enter(client, Queue::decoders); }, overloaded("max_requests"));
  }
}

TEST_F(Admitting, ARequestWhoseTurnHasEndedCanBeDisplaced) {
  party(0, {.max_running = 2, .max_requests = 2});
  const std::array ada = {enter("ada"), enter("ada")};
  Admission::Ticket older(*ada[0]);
  Admission::Ticket newer(*ada[1]);
  older.wait_for_turn([] {});
  newer.wait_for_turn([] {});
  EXPECT_THAT([&] { enter("bob"); }, overloaded("max_requests"));
  older.end_turn();
  EXPECT_NO_THROW(enter("bob"));
  EXPECT_TRUE(ada[0]->displaced().stop_requested());
}

TEST_F(Admitting, AFollowerLetsSuchNewcomersInUpToTwiceItsLimit) {
  party(1, {.max_requests = 2});
  const std::array places = {enter("ada"), enter("ada"), enter("bob"), enter("eve")};
  for (const auto& place : places) EXPECT_FALSE(place->displaced().stop_requested());
  EXPECT_THAT([&] { enter("joe"); }, overloaded("max_requests"));
}

TEST_F(Admitting, TheExcessIsRefusedByItsLimitAndNoClientTakesMoreThanItsShare) {
  Admission& admission = party(0, {.max_requests = 3, .max_client_requests = 2});
  auto first = enter("ada");
  const auto second = enter("ada");
  EXPECT_THAT([&] { enter("ada"); }, overloaded("max_client_requests"));
  const auto third = enter("bob");
  EXPECT_THAT([&] { enter("bob"); }, overloaded("max_requests"));
  EXPECT_NO_THROW(enter("ada", Queue::decoders));
  EXPECT_EQ(admission.held(), 3);
  first.reset();
  EXPECT_NO_THROW(enter("ada"));
  EXPECT_THAT(refusals, testing::ElementsAre("max_client_requests", "max_requests"));
}

TEST_F(Admitting, EachClientHasARateOfItsOwnWhichARequestThatNeverBeganDoesNotUse) {
  party(0, {.client_rate = 1, .client_burst = 50});
  for (int request = 0; request < 500; ++request) enter("ada")->refund();
  for (int request = 0; request < 50; ++request)
    enter("ada", request % 2 == 0 ? Queue::encoders : Queue::decoders);
  const auto flood = [&] {
    for (int request = 0; request < 500; ++request) enter("ada");
  };
  EXPECT_THAT(flood, overloaded("client_rate"));
  EXPECT_NO_THROW(enter("bob"));
  EXPECT_NO_THROW(enter("ada", Queue::upkeep));
}

TEST_F(Admitting, AFollowerWaitsForTheLeadersRefusalsToMakeRoom) {
  party(1, {.max_requests = 1});
  auto doomed = enter("ada");
  int looks = 0;
  const auto admitted = enter("bob", Queue::encoders, [&] {
    if (++looks == 2) doomed.reset();
  });
  EXPECT_FALSE(doomed);

  const auto refused_elsewhere = [&] {
    if (++looks == 4) fail(ErrorKind::unavailable, "party 0 refused");
  };
  EXPECT_THAT([&] { enter("eve", Queue::encoders, refused_elsewhere); },
              fails_with(ErrorKind::unavailable, "party 0"));
  EXPECT_THAT(refusals, testing::IsEmpty());
  EXPECT_THAT([&] { enter("eve"); }, overloaded("max_requests"));
}

TEST(ClientLoad, OneClientsMessagesAndFailuresAreBoundedAndCostNoOther) {
  ClientLoad load({.bytes = 3 << 20, .failures_a_second = 1, .failures_at_once = 10}, [](const char*) {});
  const auto hold = [&](const char* client) { ClientLoad::Share(load, client).hold(2 << 20); };
  std::optional<ClientLoad::Share> open(std::in_place, load, "ada");
  open->hold(2 << 20);
  EXPECT_THAT([&] { hold("ada"); }, fails_with(ErrorKind::unavailable, "more than 3 MiB"));
  EXPECT_NO_THROW(hold("bob"));
  open.reset();
  for (int request = 0; request < 100; ++request) hold("ada");

  const auto flood = [&] {
    for (int request = 0; request < 500; ++request) ClientLoad::Share(load, "ada").count_failure();
  };
  EXPECT_THAT(flood, fails_with(ErrorKind::unavailable, "fail each second"));
  EXPECT_NO_THROW(hold("bob"));
}

}  // namespace
}  // namespace tercet
