#include <set>

#include "privacy/masked/clipping.h"
#include "privacy/masked/counting.h"
#include "privacy/masked/curator.h"
#include "protocols/masked/conversions.h"
#include "tests/protocols/rig/cases.h"

namespace tercet::test {

using namespace masked;
using namespace privacy;

std::vector<Case> privacy_cases(std::size_t rows) {
  std::vector<Case> cases;
  const auto add = [&](const std::string& name, const Cost& cost, const auto& protocol) {
    cases.push_back(
        {name, [protocol](Session& session) { return result_of(session, protocol(session)); }, cost});
  };
  const auto numbers = [rows](std::size_t width, std::int64_t limit = 1 << 14) {
    return numbers_below(limit, rows * width);
  };
  const Format format = {.bits = 15, .fraction = 12};
  const Promise promise = {1, 1e-5};

  const ReleasePlan mean({Statistic::mean, promise, {.clips = {1, 2}, .centre = {1, 0, 0, -1}}}, {4, format});
  add("map_and_clip", map_and_clip_cost(mean.clip()) * rows, [=](Session& session) {
    return map_and_clip(session, terms_of(session, numbers(4), 12), mean.clip());
  });
  add("zero_if_long", zero_if_long_cost(format, 3) * rows, [=](Session& session) {
    const std::int64_t radius = 9000;
    return zero_if_long(session, operand_of(session, numbers(3), 12), {format, 3, {&radius, 1}});
  });
  add("one_hots", one_hots_cost(3, 11) * rows,
      [=](Session& session) { return one_hots(session, masked_of(session, numbers(1), 3, 0), 11); });
  add("top_labels", top_labels_cost(format, 3) * rows,
      [=](Session& session) { return top_labels(session, terms_of(session, numbers(3), 12), format, 3); });
  add("randomise", randomise_cost(3) * rows, [=](Session& session) {
    return randomise(session, terms_of(session, Numbers(rows, 2), 0), 3, Word{1} << 38);
  });
  const TermCounting counting = {.tokens = 3, .vocabulary = 11, .cap = 2, .repeats = 1};
  add("count_terms", count_terms_cost(counting, 2) * rows, [=](Session& session) {
    return count_terms(session, terms_of(session, numbers(6, 11), 0), terms_of(session, numbers(2, 4), 0),
                       counting, rows);
  });

  const ReleasePlan state({Statistic::state, promise}, {3, format, 2});
  add("noised_state", noised_state_cost(state) * rows, [=](Session& session) {
    MaskedCurator curator(session, keys_of(session.party()), state);
    return curator.noised_state(curator.checked_state(operand_of(session, numbers(6, 4000), 12)));
  });
  add("cut", cut_cost(state) * rows, [=](Session& session) {
    return MaskedCurator(session, keys_of(session.party()), state)
        .cut(operand_of(session, numbers(6, 4000), 12));
  });
  add("noised", {}, [=](Session& session) {
    MaskedCurator curator(session, keys_of(session.party()), mean);
    const ResultShare share = curator.noised(terms_of(session, numbers(4), kGridFraction));
    return Terms{session.device().upload_words(share.words), share.bits};
  });
  const std::set<std::string> composites = {"map_and_clip", "top_labels", "randomise", "count_terms", "cut"};
  for (Case& each : cases) each.composite = composites.contains(each.name);
  return cases;
}

}  // namespace tercet::test
