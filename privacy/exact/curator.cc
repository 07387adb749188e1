#include "privacy/exact/curator.h"

#include <numeric>

#include "core/error.h"
#include "privacy/exact/bounding.h"
#include "protocols/exact/maths/inputs.h"
#include "protocols/exact/maths/norm.h"
#include "protocols/exact/maths/sampling.h"

namespace tercet::privacy {
namespace {

using namespace exact;

constexpr std::int64_t kGridUnit = std::int64_t{1} << kGridFraction;

/// From [groups, rows, width] to [groups, width].
Number column_sums(Scheme& scheme, const Number& x, std::size_t width, std::size_t groups) {
  const std::size_t rows = x.size() / (groups * width);
  return scheme.sums(scheme.gather(x, {{groups, rows * width}, {width, 1}, {rows, width}}),
                     Runs(groups * width, rows));
}

}  // namespace

ExactCurator::ExactCurator(Scheme& scheme, ReleaseKeys keys, const ReleasePlan& plan)
    : scheme_(scheme), ring_(scheme.ring()), plan_(plan), keys_(std::move(keys)) {}

ExactCurator::Randomness& ExactCurator::randomness() {
  if (randomness_) return *randomness_;
  const PairKeys keys = keys_.for_noise();
  Device& device = scheme_.device();
  const double sigma = std::max(plan_.sigma(), kLeastSigma);
  return randomness_.emplace(Randomness{
      {{device, keys.previous, sigma}, {device, keys.next, sigma}},
      {derive_key("tercet coin key 1", keys.previous), derive_key("tercet coin key 1", keys.next)}});
}

Number ExactCurator::sums(const ExactRecords& records, std::size_t groups) {
  ensure(groups > 0 && records.count % groups == 0, "records cannot be cut into ", groups, " equal groups");
  ring_.settle();
  const Source& source = plan_.source();
  const Query& query = plan_.query();
  const auto top_labels = [&] {
    return one_hots(ring_, top_places(ring_, {records.vectors, source.format}, source.width), source.width,
                    kReleaseRing, records.count / groups);
  };
  switch (query.statistic) {
    case Statistic::vector:
    case Statistic::mean: {
      const ClipPlan& clip = plan_.clip();
      const Fixed clipped = map_and_clip(ring_, {records.vectors, source.format}, clip);
      return column_sums(ring_, zero_if_long(ring_, clipped, kGridFormat, clip.block_width(), clip.radii),
                         clip.outputs, groups);
    }
    case Statistic::attention:
      return attention_sums(records, groups);
    case Statistic::label: {
      ensure(groups == records.count, "labels cannot be added");
      Integers indices(source.width);
      std::iota(indices.begin(), indices.end(), 0);
      return ring_.sums(ring_.times(top_labels(), indices, each_row(source.width)),
                        Runs(groups, source.width));
    }
    case Statistic::labels:
      return ring_.affine(top_labels(), kGridUnit);
    case Statistic::terms:
      return ring_.affine(count_terms(ring_, records.ids, records.lengths, plan_, groups), kGridUnit);
    case Statistic::state:
      break;
  }
  fail(ErrorKind::internal, "a state is cut, not summed");
}

Number ExactCurator::attention_sums(const ExactRecords& records, std::size_t groups) {
  const ClipPlan& clip = plan_.clip();
  const Fixed vectors = {records.vectors, plan_.source().format};
  const Number values = round(ring_, map_and_clip(ring_, vectors, clip), kGridFormat, kReleaseRing).number;
  const Number weights = likeness(ring_, vectors, records.query, plan_);

  // Each of the two is checked as it will be summed, so the bound needs nothing of what came before.
  const Fixed weighted = {ring_.product(values, repeat_each(ring_, weights, clip.outputs), kReleaseRing),
                          before_rounding(kGridFormat, 2 * kGridFraction)};
  const auto check_and_sum = [&](const Fixed& x, std::size_t block, std::span<const std::int64_t> radii) {
    const std::size_t width = x.size() / records.count;
    return ring_.gather(column_sums(ring_, zero_if_long(ring_, x, kGridFormat, block, radii), width, groups),
                        {{width, 1}, {groups, width}});
  };
  const std::array parts = {
      check_and_sum(weighted, clip.block_width(), clip.radii),
      check_and_sum({ring_.affine(weights, 1, -kWeightCentre), kGridFormat}, 1, std::array{kGridUnit / 2})};
  return ring_.gather(ring_.join(parts), {{groups, 1}, {plan_.outputs(), groups}});
}

Number ExactCurator::with_noise(const Number& x) {
  Neighbours<NoiseSource>& noise = randomness().noise;
  return ring_.add(x, {{{noise.previous.draw(x.size()), noise.next.draw(x.size())}}});
}

ResultShare ExactCurator::noised(const Number& sums) {
  ensure(sums.size() % plan_.outputs() == 0, "these are not the sums of this release");
  if (plan_.query().statistic != Statistic::label)
    return ring_.deliver(with_noise(sums), kReleaseRing, kGridFraction);
  const Neighbours<Key>& keys = randomness().coin_keys;
  const std::uint64_t stream = next_coin_++;
  const Number coins = {{{ring_.device().keystream(keys.previous, stream, sums.size()),
                          ring_.device().keystream(keys.next, stream, sums.size())}}};
  return ring_.deliver(randomise(ring_, sums, coins, plan_), kReleaseRing, 0);
}

Fixed ExactCurator::cut(const Fixed& rows, int ring) {
  const Source& source = plan_.source();
  ensure(plan_.query().statistic == Statistic::state && rows.size() % plan_.outputs() == 0,
         "this is not the state of this release");
  const NoisedState state(plan_);
  const Number checked = zero_if_long(ring_, {to_ring(scheme_, rows, source.format.bits + 1), source.format},
                                      source.format, source.width, std::array{plan_.state_radius()});
  const Number normed =
      norm(ring_, {with_noise(checked), state.format}, source.width, state.options, state.norm, ring);
  return {&ring_ == &scheme_ ? normed : from_ring(scheme_, normed, source.format.bits, ring), source.format};
}

}  // namespace tercet::privacy
