#include <gmock/gmock.h>

#include "core/error.h"
#include "protocols/masked/conversions.h"
#include "protocols/masked/run_step.h"
#include "tests/protocols/rig/audit.h"
#include "tests/protocols/rig/cases.h"

namespace tercet::test {
namespace {

using namespace masked;

Terms open_repeatedly(Session& session, std::int64_t number, int times) {
  Terms x = terms_of(session, {number}, 0);
  for (int i = 0; i < times; ++i) x = as_terms(narrow(session, x.plus(1), 0, 20));
  return x;
}

TEST(Together, StrandsOfAnyLengthAndDepthTakeTheRoundsOfTheLongest) {
  const Transcript run = run_program([](Session& session) {
    std::vector<Terms> results(4);
    session.together({[&] { results[0] = open_repeatedly(session, 100, 6); },
                      [&] { results[1] = open_repeatedly(session, 200, 0); },
                      [&] {
                        session.for_each(2, [&](std::size_t i) {
                          results[2 + i] = open_repeatedly(session, 300, 2 + 3 * static_cast<int>(i));
                        });
                        results[3] = as_terms(narrow(session, results[3], 0, 20));
                      }});
    return result_of(session, session.local().join(results));
  });
  EXPECT_THAT(run.reveal(20), testing::ElementsAre(106, 200, 302, 305));
  EXPECT_EQ(run.traffic.rounds, 6);
}

TEST(Together, AnErrorInOneStrandReachesTheCallerAndUnwindsTheOthers) {
  const auto held = std::make_shared<int>();
  const Program program = [&](Session& session) {
    session.for_each(3, [&](std::size_t i) {
      const std::vector<std::shared_ptr<int>> copies(1, held);
      open_repeatedly(session, 0, i == 1 ? 1 : 5);
      fail(ErrorKind::internal, "strand ", i);
    });
    return std::vector<Word>{};
  };
  EXPECT_THAT([&] { run_program(program); }, testing::ThrowsMessage<Error>(testing::HasSubstr("strand 1")));
  EXPECT_EQ(held.use_count(), 1);
}

TEST(Tiles, AddNoBytesAndNoRoundsToAnySubProtocol) {
  for (const Case& each : all_cases(24)) {
    const Transcript whole = run_program(each.program);
    const Transcript tiled = run_program(each.program, {.tile_bytes = 64});
    EXPECT_EQ(tiled.views[0].received.size() > whole.views[0].received.size(), whole.traffic.bytes > 0)
        << each.name;
    EXPECT_EQ(tiled.traffic.bytes, whole.traffic.bytes) << each.name;
    EXPECT_EQ(tiled.traffic.online_bytes, whole.traffic.online_bytes) << each.name;
    EXPECT_LE(tiled.traffic.rounds, whole.traffic.rounds) << each.name;
  }
}

TEST(Tiles, EachHasPadsOfItsOwn) {
  // Five tiles draw their pads pass by pass, and two draw them at the start.
  for (const auto& [name, rows] : {std::pair{"rescale", 16}, {"hand_over", 16}, {"rescale", 40}}) {
    const std::vector<Case> cases = all_cases(rows);
    const Program& program = std::ranges::find(cases, name, &Case::name)->program;
    for (int party = 0; party < kParties; ++party)
      EXPECT_EQ(audit(program, {.party = party, .bit_by_bit = true, .tile_bytes = 1}), "") << name;
  }
}

TEST(Tiles, KeepTheirOrderWhileAnEvaluatorHelpsInAnotherStrand) {
  const Numbers numbers = numbers_below(1 << 18, 989);
  const Program program = [&](Session& session) {
    std::vector<Terms> results(3, terms_of(session, numbers, 0));
    session.for_each(3, [&](std::size_t i) {
      Terms& x = results[i];
      for (std::size_t turn = 0; turn < i; ++turn) x = as_terms(narrow(session, x, 0, 40));
      x = as_terms(rescale(session, x, {.bits = 20, .fraction = 0}, 40));
      const OneHotStep step = {x.words.data(), 6, 1};
      run_step(session, step, x.size(), {}, Roles{0, 2, 1});
      x = as_terms(rescale(session, x, {.bits = 20, .fraction = 0}, 40));
    });
    return result_of(session, session.local().add(session.local().add(results[0], results[1]), results[2]));
  };
  Numbers tripled = numbers;
  for (std::int64_t& number : tripled) number *= 3;
  for (const std::size_t tile_bytes : {1, 500, 9000})
    EXPECT_EQ(run_program(program, {.tile_bytes = tile_bytes}).reveal(40), tripled) << tile_bytes;
}

TEST(Tiles, BoundEveryMessageAndLeaveBeforeTheRestOfTheirRoundIsComputed) {
  const Program program = [](Session& session) {
    return result_of(session, refresh(session, terms_of(session, numbers_below(99, 4000), 0), 0, 40));
  };
  const Transcript tiled = run_program(program, {.tile_bytes = 6000});
  for (const auto& message : tiled.views[0].received) EXPECT_LE(message.size(), 2000);
  // The last wait is for the result.
  EXPECT_EQ(tiled.usage[0].waits, 10 + 1);
  EXPECT_EQ(run_program(program).usage[0].waits, 1 + 1);
}

}  // namespace
}  // namespace tercet::test
