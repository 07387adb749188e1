#include "privacy/masked/curator.h"

#include <array>
#include <cmath>
#include <numeric>

#include "core/error.h"
#include "privacy/masked/clipping.h"
#include "privacy/masked/counting.h"
#include "privacy/masked/likeness.h"
#include "protocols/masked/conversions.h"
#include "protocols/masked/norm.h"
#include "protocols/masked/run_step.h"
#include "sharing/masked/rows.h"

namespace tercet::privacy {
namespace {

using namespace masked;

int state_ring(const ReleasePlan& plan) {
  const NoisedState state(plan);
  return ring_at(state.norm.input, state.format.fraction);
}

}  // namespace

MaskedCurator::MaskedCurator(Session& session, const PairKeys& keys, const ReleasePlan& plan)
    : session_(session),
      plan_(plan),
      noise_(session.device(), keys.next, std::max(plan.sigma(), kLeastSigma)) {}

Terms MaskedCurator::sums(const Records& records, std::size_t groups) {
  ensure(groups > 0 && records.count % groups == 0, "records cannot be cut into ", groups, " equal groups");
  const Local local = session_.local();
  const Source& source = plan_.source();
  const Query& query = plan_.query();
  switch (query.statistic) {
    case Statistic::vector:
    case Statistic::mean: {
      const ClipPlan& clip = plan_.clip();
      const Operand clipped = map_and_clip(session_, records.vectors, clip);
      return column_sums(local,
                         zero_if_long(session_, clipped, {kGridFormat, clip.block_width(), clip.radii}),
                         clip.outputs, groups);
    }
    case Statistic::attention:
      return attention_sums(records, groups);
    case Statistic::label: {
      ensure(groups == records.count, "labels cannot be added");
      std::vector<Word> indices(source.width);
      std::iota(indices.begin(), indices.end(), 0);
      return local.map(top_labels(session_, records.vectors, source.format, source.width), indices,
                       source.width, 0);
    }
    case Statistic::labels:
      return column_sums(local, top_labels(session_, records.vectors, source.format, source.width),
                         source.width, groups)
          .with_fraction(kGridFraction);
    case Statistic::terms: {
      const TermCounting counting = {source.tokens, source.vocabulary,
                                     static_cast<std::size_t>(query.term_cap),
                                     static_cast<std::size_t>(query.term_repeats)};
      return count_terms(session_, records.ids, records.lengths, counting, groups)
          .with_fraction(kGridFraction);
    }
    case Statistic::state:
      break;
  }
  fail(ErrorKind::internal, "a state is cut, not summed");
}

Terms MaskedCurator::attention_sums(const Records& records, std::size_t groups) {
  const Local local = session_.local();
  const ClipPlan& clip = plan_.clip();
  Operand values;
  Operand weights;
  session_.together({[&] { values = map_and_clip(session_, records.vectors, clip); },
                     [&] { weights = likeness(session_, records.vectors, records.query, plan_); }});

  // Each of the two is checked as it will be summed, so the bound needs nothing of what came before.
  std::array<Terms, 2> parts;
  const auto check_and_sum = [&](const Terms& x, const Balls& balls) {
    const Terms checked = zero_if_long(session_, rescale(session_, x, kGridFormat, kFullRing), balls);
    const std::size_t width = x.size() / records.count;
    return local.gather(column_sums(local, checked, width, groups), {{width, 1}, {groups, width}});
  };
  constexpr std::int64_t kHalf = 1 << (kGridFraction - 1);
  session_.together(
      {[&] {
         parts[0] = check_and_sum(local.multiply(values, weights, each_column(clip.outputs)),
                                  {kGridFormat, clip.block_width(), clip.radii});
       },
       [&] {
         parts[1] = check_and_sum(as_terms(weights).plus(-kWeightCentre), {kGridFormat, 1, {&kHalf, 1}});
       }});
  return local.gather(local.join(parts), {{groups, 1}, {plan_.outputs(), groups}});
}

ResultShare MaskedCurator::noised(const Terms& sums) {
  const Local local = session_.local();
  const bool is_label = plan_.query().statistic == Statistic::label;
  ensure(sums.ring == kFullRing && sums.fraction == (is_label ? 0 : kGridFraction) &&
             sums.size() % plan_.outputs() == 0,
         "these are not the sums of this release");
  const Terms zeros = session_.zero_terms(sums.size(), sums.fraction);
  // The kernel that hides the share also draws its noise.
  const Buffer words =
      is_label ? local.add(randomise(session_, sums, plan_.source().width, plan_.forcing()), zeros).words
               : noise_.add_to(local.reader(sums), local.reader(zeros), sums.size());
  ResultShare share = {kFullRing, sums.fraction, session_.device().download_words(words)};
  for (Word& word : share.words) word = low_bits(word, kFullRing);
  return share;
}

Terms MaskedCurator::checked_state(const Operand& rows) {
  const Source& source = plan_.source();
  ensure(plan_.query().statistic == Statistic::state && rows.size() % plan_.outputs() == 0,
         "this is not the state of this release");
  const std::int64_t radius = plan_.state_radius();
  return zero_if_long(session_, rows, {source.format, source.width, {&radius, 1}});
}

Masked MaskedCurator::noised_state(const Terms& checked) {
  const int ring = state_ring(plan_);
  const NoisedOpenStep step = {session_.local().reader(checked), noise_.next(), ring};
  return {run_step(session_, step, checked.size(), {checked.words}), ring, checked.fraction};
}

Operand MaskedCurator::normed_state(Masked noised) {
  const NoisedState state(plan_);
  noised.fraction = state.format.fraction;
  return as_operand(norm(session_, as_terms(noised), plan_.source().width, state.options, state.norm));
}

Cost noised_state_cost(const ReleasePlan& plan) {
  const Source& source = plan.source();
  return (zero_if_long_cost(source.format, source.width) + narrow_cost(state_ring(plan)) * source.width) *
         source.tokens;
}

Cost cut_cost(const ReleasePlan& plan) {
  const Source& source = plan.source();
  return noised_state_cost(plan) +
         norm_cost(source.width, NoisedState(plan).options, NoisedState(plan).norm) * source.tokens;
}

}  // namespace tercet::privacy
