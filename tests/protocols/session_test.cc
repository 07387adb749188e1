#include <gmock/gmock.h>

#include "core/error.h"
#include "protocols/masked/conversions.h"
#include "tests/protocols/rig/rig.h"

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

}  // namespace
}  // namespace tercet::test
