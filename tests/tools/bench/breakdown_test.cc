#include "tools/bench/model/breakdown.h"

#include <gmock/gmock.h>

#include "core/cpu_device.h"
#include "net/memory_network.h"
#include "protocols/meter/meter.h"
#include "tests/support/errors.h"
#include "tools/bench/model/trace_file.h"

namespace tercet {
namespace {

TEST(Meter, ChargesAHeldMessageToTheOperatorThatMadeIt) {
  MemoryNetwork network;
  Peers peers(2, network.channel(2));
  Meter meter(peers, Metering::operators);
  const std::unique_ptr<Device> device = Meter::watch(&meter, make_cpu_device());
  SharedBytes held;
  {
    const Meter::Operation operation(&meter, "norm");
    held = device->download(device->zeros(3), 19);
  }
  {
    const Meter::Operation operation(&meter, "linear");
    const Meter::Operation inner(&meter, "add");
    meter.peers().send(0, held, Phase::offline);
    meter.peers().send(1, SharedBytes::copy_of(held.view().first(7)), Phase::online);
  }
  const Readings readings = meter.take();
  EXPECT_EQ(readings.operators.at("norm").traffic.bytes, 19);
  EXPECT_EQ(readings.operators.at("norm").traffic.online_bytes, 0);
  EXPECT_EQ(readings.operators.at("linear").traffic.bytes, 7);
  EXPECT_EQ(readings.operators.at("linear").traffic.online_bytes, 7);
  EXPECT_FALSE(readings.operators.contains("add"));
  EXPECT_TRUE(readings.spans.empty());
  EXPECT_EQ(peers.traffic().bytes, 26);
  EXPECT_EQ(peers.traffic().online_bytes, 7);
}

TEST(Breakdown, TakesTimesAndRoundsFromAnEvaluatorThoughTheHelpersChainIsLonger) {
  const auto usage = [](double seconds, std::uint32_t rounds) {
    return Usage{.seconds = seconds, .traffic = {.rounds = rounds}};
  };
  const Readings evaluator = {
      .operators = {{"embed", usage(1, 9)}, {"norm", usage(3, 175)}, {"attention", usage(4, 304)}},
      .total = {.rounds = 488}};
  // The helper's chain catches up with the schedule's message, or in an operator in which it takes part.
  for (const std::uint32_t embed_rounds : {8, 490}) {
    const Readings helper = {.operators = {{"embed", usage(1, embed_rounds)},
                                           {"norm", usage(0.1, 0)},
                                           {"attention", usage(0.1, 0)},
                                           {kOtherWork, usage(7, 490 - embed_rounds)}},
                             .total = {.rounds = 490}};
    std::vector<std::tuple<std::string, double, std::uint32_t>> rows;
    for (const OperatorRow& row : break_down(8.5, {.rounds = 490}, std::vector{evaluator, evaluator, helper}))
      rows.emplace_back(row.name, row.seconds, row.traffic.rounds);
    using testing::FieldsAre;
    EXPECT_THAT(rows, testing::ElementsAre(FieldsAre("attention", 4, 304), FieldsAre("norm", 3, 175),
                                           FieldsAre("embed", 1, 9), FieldsAre("other", 0.5, 2)));
  }
}

TEST(Breakdown, RefusesOperatorsThatExceedTheirTotal) {
  const Readings party = {.operators = {{"norm", {.traffic = {10, 4, 2}}}}, .total = {9, 4, 2}};
  EXPECT_THAT(
      [&] {
        break_down(1, {100, 100, 4}, std::vector(3, party));
      },
      test::fails_with(ErrorKind::cheating, "exceed"));
}

/// Each party sends each other one a message that takes 10 ns.
std::vector<Readings> greetings(const std::array<std::int64_t, kParties>& clocks) {
  std::vector<Readings> parties(kParties);
  for (int party = 0; party < kParties; ++party) {
    const std::int64_t now = clocks.at(party);
    for (const int peer : {(party + 1) % kParties, (party + 2) % kParties}) {
      parties[party].spans.push_back({.kind = Span::Kind::send, .start = now, .end = now + 1, .peer = peer});
      parties[party].spans.push_back(
          {.kind = Span::Kind::receive, .start = now, .end = now + 10, .peer = peer});
    }
  }
  return parties;
}

TEST(Trace, MovesOnlyClocksThatMessagesContradict) {
  EXPECT_THAT(clock_shifts(greetings({5000, 5003, 4998})), testing::ElementsAre(0, 0, 0));
  EXPECT_THAT(clock_shifts(greetings({5000, 9000, 2000})), testing::ElementsAre(0, -4000, 3000));
}

}  // namespace
}  // namespace tercet
