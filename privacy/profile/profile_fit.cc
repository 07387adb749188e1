#include "privacy/profile/profile_fit.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/error.h"
#include "privacy/profile/profile_directions.h"

namespace tercet::privacy {
namespace {

/// What barely varies on public text may vary on private text, so no clip or weight is less than this part
/// of a typical one.
constexpr double kFloor = 1.0 / 16;

/// To the precision of the float engine, which keeps the file short.
void round_all(std::vector<double>& values) {
  for (double& value : values) value = std::round(value * 1e9) / 1e9;
}

/// How many of `variances`, which fall, add up to `wanted`. All of them if they do not.
std::size_t fewest_holding(const std::vector<double>& variances, double wanted) {
  std::size_t count = 0;
  for (double sum = 0; count < variances.size() && sum < wanted; ++count) sum += variances[count];
  return count;
}

/// Centred results, and the clips for maps of them.
struct Sample {
  std::vector<double> rows;
  std::size_t width = 0;
  double quantile = 0;
  double variance = 0;  ///< Of all values together.

  /// The clip for the first output of a map, for the first two, and so on.
  template <class Output>
  [[nodiscard]] std::vector<double> growing_clips(std::size_t outputs, const Output& output) const {
    std::vector<double> squares(rows.size() / width);
    std::vector<double> clips;
    for (std::size_t i = 0; i < outputs; ++i) {
      for (std::size_t record = 0; record < squares.size(); ++record)
        squares[record] += std::pow(output(&rows[record * width], i), 2);
      const double least = kFloor * std::sqrt(variance * static_cast<double>(i + 1) / width);
      clips.push_back(std::max(std::sqrt(quantile_of(squares, quantile)), least));
    }
    return clips;
  }
};

void fit_subspace(const Sample& sample, double held, VectorProfile& profile) {
  const std::size_t width = sample.width;
  const std::size_t count = std::min({kMostDirections, width, sample.rows.size() / width - 1});
  Directions directions = principal_directions(sample.rows, width, count);
  profile.basis = std::move(directions.rows);
  round_all(profile.basis);
  profile.rank = fewest_holding(directions.variances, held * sample.variance);
  profile.rank_clips = sample.growing_clips(count, [&](const double* row, std::size_t i) {
    return std::inner_product(row, row + width, &profile.basis[i * width], 0.0);
  });
}

void fit_mask(const Sample& sample, std::vector<double> variances, double held, VectorProfile& profile) {
  profile.order.resize(sample.width);
  std::iota(profile.order.begin(), profile.order.end(), 0);
  std::ranges::stable_sort(profile.order, std::greater(), [&](std::size_t i) { return variances[i]; });
  std::ranges::sort(variances, std::greater());
  profile.kept = fewest_holding(variances, held * sample.variance);
  profile.mask_clips = sample.growing_clips(
      sample.width, [&](const double* row, std::size_t i) { return row[profile.order[i]]; });
}

/// With weights w, the noise's squared length goes as Σw² · Σ(variance / w²). By Cauchy–Schwarz that is least
/// where each weight is the fourth root of its value's variance.
void fit_weights(const Sample& sample, const std::vector<double>& variances, VectorProfile& profile) {
  const double least = kFloor * std::pow(sample.variance / sample.width, 0.25);
  std::vector<double>& weights = profile.weights;
  for (const double variance : variances) weights.push_back(std::max(std::pow(variance, 0.25), least));
  const double squares = std::inner_product(weights.begin(), weights.end(), weights.begin(), 0.0);
  for (double& weight : weights) weight *= std::sqrt(sample.width / squares);
  round_all(weights);
  const auto weighted = [&](const double* row, std::size_t i) { return row[i] / weights[i]; };
  profile.weighted_clip = sample.growing_clips(sample.width, weighted).back();
}

void fit_blocks(const Sample& sample, std::size_t heads, VectorProfile& profile) {
  const std::size_t block_width = sample.width / count_blocks(sample.width, heads);
  for (std::size_t first = 0; first < sample.width; first += block_width) {
    const auto in_block = [&](const double* row, std::size_t i) { return row[first + i]; };
    profile.block_clips.push_back(sample.growing_clips(block_width, in_block).back());
  }
}

}  // namespace

double quantile_of(std::vector<double> values, double part) {
  ensure(!values.empty() && part > 0 && part <= 1, "a quantile needs values, and a part from 0 to 1");
  const auto place = values.begin() + (static_cast<std::ptrdiff_t>(std::ceil(part * values.size())) - 1);
  std::ranges::nth_element(values, place);
  return *place;
}

VectorProfile fit_profile(std::span<const double> results, std::size_t width, const FitOptions& options) {
  ensure(width > 0 && results.size() % width == 0, "results do not have the width of their profile");
  const std::size_t records = results.size() / width;
  VectorProfile profile = {.width = width, .centre = std::vector<double>(width)};
  for (std::size_t i = 0; i < results.size(); ++i) profile.centre[i % width] += results[i] / records;
  round_all(profile.centre);

  Sample sample = {.rows = {results.begin(), results.end()}, .width = width, .quantile = options.quantile};
  std::vector<double> variances(width);
  for (std::size_t i = 0; i < results.size(); ++i) {
    sample.rows[i] -= profile.centre[i % width];
    variances[i % width] += sample.rows[i] * sample.rows[i] / records;
  }
  sample.variance = std::accumulate(variances.begin(), variances.end(), 0.0);
  if (!std::isfinite(sample.variance))
    fail(ErrorKind::bad_input, "the model gave a result that is not a number. Its checkpoint is damaged.");
  if (sample.variance < 1e-12 * width) {
    fail(ErrorKind::bad_input,
         "the model gives the same result for every record. A profile needs different texts, and is good "
         "with some hundreds.");
  }

  fit_subspace(sample, options.held, profile);
  fit_mask(sample, variances, options.held, profile);
  fit_weights(sample, variances, profile);
  fit_blocks(sample, options.heads, profile);
  profile.clip = profile.mask_clips.back();
  return profile;
}

}  // namespace tercet::privacy
