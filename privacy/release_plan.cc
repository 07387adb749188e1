#include "privacy/release_plan.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/error.h"
#include "core/fixed_point.h"
#include "privacy/accounting/mechanism.h"
#include "privacy/noise.h"
#include "protocols/numerics.h"

namespace tercet::privacy {
namespace {

constexpr double kOne = 1 << kGridFraction;
constexpr std::size_t kMostLabels = 4096;

/// A discrete Gaussian tells no more than a continuous one whose variance is this much less.
constexpr double kRoundingVariance = 4;

/// Sigma is rounded up to this many bits, so that parties whose libraries differ in a last digit agree on it.
constexpr int kSigmaBits = 20;

/// The planner's own formats are well inside these limits.
void check_format(const Source& source, Statistic statistic) {
  if (statistic == Statistic::terms) return;
  const Format& format = source.format;
  // The floor of a norm grows with its format, and would bend the cosines of attention.
  const int most_integer_bits = statistic == Statistic::attention ? 9 : 20;
  const bool squares_fit = statistic != Statistic::state || 2 * format.bits + index_bits(source.width) <= 60;
  if (format.fraction >= 0 && format.fraction <= 20 && format.integer_bits() <= most_integer_bits &&
      squares_fit)
    return;
  fail(ErrorKind::bad_input, "this model's number plan has ", format.bits, " bits with ", format.fraction,
       " of fraction here, which is too wide for \"", statistic_name(statistic), '"');
}

void check_labels(const Source& source) {
  if (source.width >= 2 && source.width <= kMostLabels) return;
  fail(ErrorKind::bad_input, "a noised label needs a model with 2 to ", kMostLabels, " labels, not ",
       source.width);
}

/// A record's counts are not negative, so two records' differ by at most √2 times the longest.
double terms_sensitivity(const Query& query, const Source& source) {
  check_between("the cap on a record's terms", query.term_cap, 1, 1 << 20);
  check_between("the most repeats of a term", query.term_repeats, 1, 1 << 20);
  if (source.tokens < 2 || source.vocabulary < 8)
    fail(ErrorKind::bad_input,
         "counting terms needs records of 2 tokens or more, and a vocabulary of 8 or more");
  const int cap = std::min(query.term_cap, static_cast<int>(source.tokens));
  const int whole = cap / query.term_repeats;
  return kOne *
         std::sqrt(2 * (whole * std::pow(query.term_repeats, 2) + std::pow(cap % query.term_repeats, 2)));
}

/// Any two points of a ball are within twice its radius.
double diameter(const ClipPlan& clip) {
  double squares = 0;
  for (const std::int64_t radius : clip.radii) squares += static_cast<double>(4 * radius * radius);
  return std::sqrt(squares);
}

}  // namespace

ReleasePlan::ReleasePlan(Query query, const Source& source) : query_(std::move(query)), source_(source) {
  check_between("the records of a subject", source.records_per_subject, 1, kMostRecordsPerSubject);
  check_format(source, query_.statistic);
  switch (query_.statistic) {
    case Statistic::label:
      plan_response();
      return;
    case Statistic::labels:
      check_labels(source);
      outputs_ = source.width;
      calibrate(kOne * std::numbers::sqrt2);
      return;
    case Statistic::terms:
      outputs_ = source.vocabulary;
      calibrate(terms_sensitivity(query_, source));
      return;
    case Statistic::state:
      outputs_ = source.tokens * source.width;
      calibrate(2 * static_cast<double>(state_radius()) * std::sqrt(source.tokens));
      return;
    case Statistic::vector:
    case Statistic::mean:
      clip_ = plan_clipping(query_.clipping, source.width, source.format);
      outputs_ = clip_.outputs;
      calibrate(diameter(clip_));
      return;
    case Statistic::attention:
      check_between("the saturation", query_.saturation, -1, 1);
      check_between("the temperature", query_.temperature, 0.01, 100);
      clip_ = plan_clipping(query_.clipping, source.width, source.format);
      outputs_ = clip_.outputs + 1;
      calibrate(std::hypot(diameter(clip_), kOne));
      return;
  }
  fail(ErrorKind::bad_input, "unknown statistic");
}

std::size_t ReleasePlan::records_at_once() const {
  // Rough words of a record. Terms compare every pair of tokens, and take two one-hots for each in several
  // copies.
  const std::size_t one_hots = std::size_t{8} << index_bits(source_.vocabulary + 1) / 2;
  const std::size_t words =
      4 * source_.width + 256 * clip_.radii.size() + source_.tokens * (source_.tokens + one_hots);
  return std::clamp<std::size_t>((std::size_t{1} << 22) / words, 1, 1024);
}

std::int64_t ReleasePlan::state_radius() const {
  const double each = std::ldexp(1 + kInverseError, source_.format.fraction) + kRoundingError;
  return std::llrint(each * std::sqrt(source_.width)) + 1;
}

void ReleasePlan::plan_response() {
  check_labels(source_);
  const double epsilon = query_.promise.epsilon;
  check_between("epsilon", epsilon, kLeastEpsilon, kMostEpsilon);
  // The true label has all the coin's values but those that force another, which is at most e^epsilon times
  // as many as any other has.
  const Real odds = std::exp(Real{std::min(epsilon, 100.0)}) * (1 - 0x1p-50L);
  forcing_ = static_cast<std::uint64_t>(
      std::ceil(std::ldexp(1.0L, kCoinBits) / (odds + static_cast<Real>(source_.width - 1))));
  ensure(forcing_ * source_.width <= std::uint64_t{1} << kCoinBits,
         "the coin is too coarse for this epsilon");
  outputs_ = 1;
  charge_ = pure_charge(epsilon);
}

void ReleasePlan::calibrate(double sensitivity) {
  charge_ = {.shift_squared = most_shift_squared(query_.promise), .samples = static_cast<double>(outputs_)};
  if (!within(charge_, query_.promise)) {
    fail(ErrorKind::bad_input, "a delta of ", query_.promise.delta,
         " is less than the sampler can promise for ", outputs_,
         " values at this epsilon. Use a larger delta or a smaller epsilon.");
  }
  // The factor is far more than the rounding of doubles on the way here.
  sensitivity_ = sensitivity * source_.records_per_subject * (1 + 0x1p-40);
  const double least = std::max(
      kLeastSigma, std::sqrt(sensitivity_ * sensitivity_ / charge_.shift_squared + kRoundingVariance));
  const int exponent = std::ilogb(least) - kSigmaBits;
  sigma_ = std::ldexp(std::floor(std::ldexp(least, -exponent)) + 1, exponent);
  if (sigma_ > kMostSigma)
    fail(ErrorKind::bad_input, "this much noise does not fit a word. Use a larger epsilon.");
}

std::string ReleasePlan::fingerprint() const {
  Sha256 hash;
  hash.add(query_.digest());
  hash.add(concat(source_.width, ' ', source_.format.bits, ' ', source_.format.fraction, ' ', source_.tokens,
                  ' ', source_.vocabulary, ' ', source_.records_per_subject, ' ', outputs_, ' ', forcing_,
                  ' ', std::bit_cast<std::uint64_t>(sigma_), ' ', clip_.length_log2, ' '));
  hash.add(std::as_bytes(std::span(clip_.matrix))).add(std::as_bytes(std::span(clip_.radii)));
  return concat("release 1 ", to_hex(hash.finish()));
}

Answer ReleasePlan::read(const std::array<ResultShare, 3>& shares, std::uint64_t records) const {
  const std::vector<std::int64_t> numbers = reconstruct_integers(shares);
  const std::vector<double> opened(numbers.begin(), numbers.end());
  const Statistic statistic = query_.statistic;
  const bool for_each = is_for_each_record(statistic);
  if (statistic != Statistic::state && (records == 0 || opened.empty() || opened.size() % outputs_ != 0 ||
                                        (for_each && opened.size() != records * outputs_)))
    fail(ErrorKind::cheating, "the parties' shares of a noised result have the wrong size");

  Answer answer;
  const double deviation = std::numbers::sqrt3 * sigma_;
  if (statistic == Statistic::label) {
    const auto is_label = [&](double value) {
      return value >= 0 && value < static_cast<double>(source_.width);
    };
    if (!std::all_of(opened.begin(), opened.end(), is_label))
      fail(ErrorKind::cheating, "the parties' shares of a label add up to none");
    return {.values = opened,
            .truth = 1 - from_fixed(static_cast<std::int64_t>(forcing_ * (source_.width - 1)), kCoinBits)};
  }
  if (clip_.outputs > 0) {
    answer = read_vectors(opened, for_each ? 1 : static_cast<double>(records));
  } else {
    for (const double value : opened) answer.values.push_back(std::ldexp(value, -shares[0].fraction));
    const bool is_state = statistic == Statistic::state;
    answer.deviations.assign(is_state ? 1 : outputs_,
                             std::ldexp(deviation, is_state ? -source_.format.fraction : -kGridFraction));
  }

  double noised = 0;
  for (const double each : answer.deviations) {
    answer.noise_std += each * each;
    noised += each > 0 ? 1 : 0;
  }
  answer.noise_std = std::sqrt(answer.noise_std / noised);
  return answer;
}

Answer ReleasePlan::read_vectors(const std::vector<double>& opened, double records) const {
  Answer answer;
  double divisor = records;
  for (auto first = opened.begin(); first != opened.end(); first += static_cast<std::ptrdiff_t>(outputs_)) {
    std::vector<double> mapped(first, first + static_cast<std::ptrdiff_t>(outputs_));
    if (query_.statistic == Statistic::attention) {
      answer.weight = (mapped.back() + records * kWeightCentre) / kOne;
      divisor = std::max({1.0, std::numbers::sqrt3 * sigma_ / kOne, answer.weight});
    }
    for (double& value : mapped) value /= divisor;
    const std::vector<double> values = restore(query_.clipping, clip_, mapped);
    answer.values.insert(answer.values.end(), values.begin(), values.end());
  }
  answer.deviations = restored_deviations(query_.clipping, clip_, std::numbers::sqrt3 * sigma_ / divisor);
  return answer;
}

}  // namespace tercet::privacy
