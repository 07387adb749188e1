#include "privacy/clip_plan.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/error.h"
#include "core/fixed_point.h"
#include "privacy/accounting/mechanism.h"
#include "protocols/numerics.h"

namespace tercet::privacy {
namespace {

constexpr std::size_t kMostWidth = 2048;
constexpr std::size_t kMostBlocks = 64;

/// Of rank² · width, which is the work of checking a basis.
constexpr std::size_t kMostBasisWork = 1 << 29;

constexpr double kLeastSetting = 1e-6;
constexpr double kMostSetting = 1e6;

/// The sum of a mapped block's squares must stay within the octaves of an inverse.
constexpr int kMostLengthLog2 = 18;

/// Of a block's clip to the largest, so that every radius has at least 2^8 steps.
constexpr double kLeastClipRatio = 1e-3;

/// How far a basis's dot products may be from those of an orthonormal one, summed over a row.
constexpr double kBasisTolerance = 0.01;

double weight_of(const Clipping& clipping, std::size_t column) {
  return clipping.weights.empty() ? 1 : clipping.weights[column];
}

double centre_of(const Clipping& clipping, std::size_t column) {
  return clipping.centre.empty() ? 0 : clipping.centre[column];
}

/// Calls `use(output, input, factor)` for each entry of the basis, or of the mask where there is none.
template <class Use>
void for_each_entry(const Clipping& clipping, std::size_t width, const Use& use) {
  for (std::size_t i = 0; i < clipping.basis.size(); ++i) use(i / width, i % width, clipping.basis[i]);
  if (!clipping.basis.empty()) return;
  std::size_t output = 0;
  for (std::size_t input = 0; input < width; ++input) {
    if (weight_of(clipping, input) != 0) use(output++, input, 1.0);
  }
}

void check_basis(const std::vector<double>& basis, std::size_t width) {
  const std::size_t most = std::min(width, static_cast<std::size_t>(std::sqrt(kMostBasisWork / width)));
  if (basis.size() % width != 0 || basis.size() > most * width)
    fail(ErrorKind::bad_input, "the noise's basis must be at most ", most, " rows of ", width, " values");
  std::vector<double> errors(basis.size() / width);
  for (std::size_t a = 0; a < errors.size(); ++a) {
    for (std::size_t b = 0; b <= a; ++b) {
      const double* row = &basis[a * width];
      const double error =
          std::abs(std::transform_reduce(row, row + width, &basis[b * width], a == b ? -1.0 : 0.0));
      errors[a] += error;
      errors[b] += a == b ? 0 : error;
    }
  }
  if (!std::all_of(errors.begin(), errors.end(), [](double error) { return error <= kBasisTolerance; }))
    fail(ErrorKind::bad_input, "the rows of the noise's basis are not orthonormal");
}

/// Returns how many values the map gives.
std::size_t check_clipping(const Clipping& clipping, std::size_t width) {
  const auto& [clips, centre, weights, basis] = clipping;
  if (width < 1 || width > kMostWidth)
    fail(ErrorKind::bad_input, "noise takes vectors of 1 to ", kMostWidth, " values, not ", width);
  for (const std::vector<double>* part : {&centre, &weights}) {
    if (!part->empty() && part->size() != width) {
      fail(ErrorKind::bad_input, "the noise's ", part == &centre ? "centre has " : "weights have ",
           part->size(), " values, but the result has ", width);
    }
  }
  for (const double value : centre)
    check_between("a value of the centre", value, -kMostSetting, kMostSetting);
  for (const double weight : weights) {
    if (weight != 0 || !basis.empty()) check_between("a weight", weight, kLeastSetting, kMostSetting);
  }
  check_basis(basis, width);
  const std::size_t outputs =
      basis.empty() ? width - std::count(weights.begin(), weights.end(), 0.0) : basis.size() / width;
  if (outputs == 0) fail(ErrorKind::bad_input, "the noise's mask keeps no value");
  if (clips.empty()) fail(ErrorKind::bad_input, "noise needs a clip: the longest that a result may be");
  if (clips.size() > kMostBlocks)
    fail(ErrorKind::bad_input, "noise takes at most ", kMostBlocks, " blocks, not ", clips.size());
  if (outputs % clips.size() != 0)
    fail(ErrorKind::bad_input, outputs, " values cannot be cut into ", clips.size(), " equal blocks");
  for (const double clip : clips) check_between("the clip", clip, kLeastSetting, kMostSetting);
  const auto [least, most] = std::minmax_element(clips.begin(), clips.end());
  check_between("the least block's clip over the largest", *least / *most, kLeastClipRatio, 1);
  return outputs;
}

/// The longest that a block can be, in units of its clip.
double longest_block(const Clipping& clipping, const ClipPlan& plan, const Format& format) {
  std::vector<double> squares(clipping.clips.size());
  const auto reach = [&](std::size_t input) {
    return (std::ldexp(1, format.integer_bits()) + std::abs(centre_of(clipping, input))) /
           weight_of(clipping, input);
  };
  if (clipping.basis.empty()) {
    for_each_entry(clipping, plan.inputs, [&](std::size_t output, std::size_t input, double /*factor*/) {
      squares[output / plan.block_width()] += reach(input) * reach(input);
    });
  } else {
    for (std::size_t input = 0; input < plan.inputs; ++input) {
      for (double& each : squares) each += reach(input) * reach(input);
    }
  }
  double longest = 0;
  for (std::size_t block = 0; block < squares.size(); ++block)
    longest = std::max(longest, std::sqrt(squares[block]) / clipping.clips[block]);
  return longest * (1 + kBasisTolerance);
}

/// What a step of the grid stands for in a mapped value.
double step_of(const Clipping& clipping, const ClipPlan& plan, std::size_t output) {
  const std::size_t block = output / plan.block_width();
  return clipping.clips[block] / (plan.margin * static_cast<double>(plan.radii[block]));
}

}  // namespace

ClipPlan plan_clipping(const Clipping& clipping, std::size_t width, const Format& format) {
  ClipPlan plan = {.inputs = width, .outputs = check_clipping(clipping, width)};

  // One sigma serves the whole grid, so a radius that goes with the root of a clip gives a variance that goes
  // with the clip. The radii's squares add up to 1, so that blocks weigh as much as one vector does.
  const double largest = *std::max_element(clipping.clips.begin(), clipping.clips.end());
  const double total = std::accumulate(clipping.clips.begin(), clipping.clips.end(), 0.0);
  for (const double clip : clipping.clips)
    plan.radii.push_back(to_fixed(std::sqrt(clip / total), kGridFraction - kRadiusShift) << kRadiusShift);
  // Attention rounds a value twice.
  const double rounding = 2 * kRoundingError * std::sqrt(plan.block_width());
  plan.margin = 1 - kInverseError -
                rounding / static_cast<double>(*std::min_element(plan.radii.begin(), plan.radii.end()));

  const double longest = longest_block(clipping, plan, format);
  plan.length_log2 = std::max(1, std::ilogb(longest) + 1);
  if (plan.length_log2 > kMostLengthLog2) {
    fail(ErrorKind::bad_input, "a clip of ", largest, " is too small for what this model can give. Use ",
         2 * largest * std::ldexp(longest, -kMostLengthLog2), " or more.");
  }

  plan.matrix_fraction = std::min(40, 61 - format.fraction - plan.length_log2);
  plan.matrix.resize(plan.outputs * width);
  plan.offset.resize(plan.outputs);
  for_each_entry(clipping, width, [&](std::size_t output, std::size_t input, double factor) {
    const double scale = weight_of(clipping, input) * clipping.clips[output / plan.block_width()];
    const std::uint64_t entry = to_fixed(factor / scale, plan.matrix_fraction);
    plan.matrix[output * width + input] = entry;
    plan.offset[output] -= entry * to_fixed(centre_of(clipping, input), format.fraction);
  });
  return plan;
}

std::vector<double> restore(const Clipping& clipping, const ClipPlan& plan, std::span<const double> mapped) {
  std::vector<double> values = clipping.centre;
  values.resize(plan.inputs);
  for_each_entry(clipping, plan.inputs, [&](std::size_t output, std::size_t input, double factor) {
    values[input] += weight_of(clipping, input) * factor * step_of(clipping, plan, output) * mapped[output];
  });
  return values;
}

std::vector<double> restored_deviations(const Clipping& clipping, const ClipPlan& plan, double deviation) {
  std::vector<double> deviations(plan.inputs);
  for_each_entry(clipping, plan.inputs, [&](std::size_t output, std::size_t input, double factor) {
    deviations[input] += std::pow(weight_of(clipping, input) * factor * step_of(clipping, plan, output), 2);
  });
  for (double& each : deviations) each = std::sqrt(each) * deviation;
  return deviations;
}

}  // namespace tercet::privacy
