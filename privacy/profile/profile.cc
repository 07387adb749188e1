#include "privacy/profile/profile.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

#include "core/error.h"

namespace tercet::privacy {
namespace {

constexpr std::array<std::string_view, 5> kNames = {"gaussian", "low-rank", "sparse", "attention-aware",
                                                    "block"};

bool is_positive(double value) {
  return value > 0 && std::isfinite(value);
}

double dot(const double* a, const double* b, std::size_t count) {
  return std::inner_product(a, a + count, b, 0.0);
}

bool is_orthonormal(const std::vector<double>& rows, std::size_t width) {
  for (std::size_t i = 0; i < rows.size(); i += width) {
    for (std::size_t j = 0; j <= i; j += width) {
      if (!(std::abs(dot(&rows[i], &rows[j], width) - (i == j ? 1 : 0)) < 1e-5)) return false;
    }
  }
  return true;
}

bool is_permutation(std::vector<std::size_t> order) {
  std::ranges::sort(order);
  return std::ranges::adjacent_find(order) == order.end() && order.back() + 1 == order.size();
}

/// A classifier's few logits lose one dimension, and an embedding keeps a quarter.
std::size_t default_keep(std::size_t width) {
  return std::clamp<std::size_t>(width - 1, 1, std::max<std::size_t>(32, width / 4));
}

std::size_t checked_keep(std::size_t keep, std::size_t most, std::string_view what, std::string_view why) {
  if (keep < 1 || keep > most) fail(ErrorKind::bad_input, what, " must be from 1 to ", most, ", ", why);
  return keep;
}

/// Rows of the DCT-II. The constant one comes last, because a shift of all logits changes no score.
std::vector<double> cosine_basis(std::size_t rank, std::size_t width) {
  const auto size = static_cast<double>(width);
  std::vector<double> basis;
  for (std::size_t row = 0; row < rank; ++row) {
    const std::size_t frequency = (row + 1) % width;
    const double scale = std::sqrt((frequency == 0 ? 1 : 2) / size);
    for (std::size_t i = 0; i < width; ++i) {
      const auto step = static_cast<double>((2 * i + 1) * frequency % (4 * width));
      // Rounded, so that maths libraries whose last bits differ give the same query.
      basis.push_back(std::round(0x1p32 * scale * std::cos(std::numbers::pi * step / (2 * size))) * 0x1p-32);
    }
  }
  return basis;
}

/// Every clip is 1.
Clipping fixed_clipping(const StructureOptions& options, std::size_t width) {
  Clipping clipping = {.clips = {1}};
  const auto keep = [&](std::string_view what) {
    return checked_keep(options.keep.value_or(default_keep(width)), width, what, "the width of the result");
  };
  if (options.structure == Structure::low_rank) {
    clipping.basis = cosine_basis(keep("the rank to keep"), width);
  } else if (options.structure == Structure::sparse) {
    const std::size_t kept = keep("the number of values to keep");
    clipping.weights.assign(width, 0);
    for (std::size_t i = 0; i < kept; ++i) clipping.weights[i * width / kept] = 1;
  } else if (options.structure == Structure::block) {
    clipping.clips.assign(count_blocks(width, options.heads), 1);
  }
  return clipping;
}

Clipping profiled_clipping(const StructureOptions& options, const VectorProfile& profile) {
  Clipping clipping = {.clips = {profile.clip}, .centre = profile.centre};
  if (options.structure == Structure::low_rank) {
    const std::size_t rank = checked_keep(options.keep.value_or(profile.rank), profile.rank_clips.size(),
                                          "the rank to keep", "the number of directions in the profile");
    clipping.basis = profile.basis;
    clipping.basis.resize(rank * profile.width);
    clipping.clips = {profile.rank_clips[rank - 1]};
  } else if (options.structure == Structure::sparse) {
    const std::size_t kept = checked_keep(options.keep.value_or(profile.kept), profile.width,
                                          "the number of values to keep", "the width of the result");
    clipping.weights.assign(profile.width, 0);
    for (std::size_t i = 0; i < kept; ++i) clipping.weights[profile.order[i]] = 1;
    clipping.clips = {profile.mask_clips[kept - 1]};
  } else if (options.structure == Structure::attention_aware) {
    clipping.weights = profile.weights;
    clipping.clips = {profile.weighted_clip};
  } else if (options.structure == Structure::block) {
    clipping.clips = profile.block_clips;
  }
  return clipping;
}

}  // namespace

Structure parse_structure(std::string_view name) {
  const auto* const found = std::ranges::find(kNames, name);
  if (found == kNames.end()) {
    fail(ErrorKind::bad_input, "unknown noise \"", name,
         "\". Choose gaussian, low-rank, sparse, attention-aware or block.");
  }
  return static_cast<Structure>(found - kNames.begin());
}

std::string_view structure_name(Structure structure) {
  return kNames.at(static_cast<std::size_t>(structure));
}

void check_profile(const VectorProfile& profile, std::string_view place) {
  const auto require = [&](bool holds, std::string_view rule) {
    if (holds) return;
    fail(ErrorKind::bad_input, place, " is damaged: ", rule, ". Make it again with tercet privacy profile.");
  };
  const auto are_positive = [](const std::vector<double>& values) {
    return !values.empty() && std::ranges::all_of(values, is_positive);
  };
  const std::size_t width = profile.width;
  const std::size_t directions = profile.rank_clips.size();
  require(width > 0 && profile.centre.size() == width &&
              std::ranges::all_of(profile.centre, [](double value) { return std::isfinite(value); }),
          "centre must have a number for each value");
  require(is_positive(profile.clip), "clip must be positive");
  require(are_positive(profile.rank_clips) && directions <= width,
          "rank_clips must be positive, and no more than the values");
  require(profile.basis.size() == directions * width && is_orthonormal(profile.basis, width),
          "basis must have an orthonormal row for each of rank_clips");
  require(profile.rank >= 1 && profile.rank <= directions, "rank must be from 1 to the rows of basis");
  require(profile.order.size() == width && is_permutation(profile.order), "order must name each value once");
  require(profile.mask_clips.size() == width && are_positive(profile.mask_clips),
          "mask_clips must have a positive number for each value");
  require(profile.kept >= 1 && profile.kept <= width, "kept must be from 1 to the number of values");
  require(profile.weights.size() == width && are_positive(profile.weights),
          "weights must have a positive number for each value");
  require(is_positive(profile.weighted_clip), "weighted_clip must be positive");
  require(are_positive(profile.block_clips) && width % profile.block_clips.size() == 0,
          "block_clips must be positive, and their number must divide that of the values");
}

std::size_t count_blocks(std::size_t width, std::size_t heads) {
  return width < heads ? width : std::gcd(width, heads);
}

Clipping make_clipping(const StructureOptions& options, std::size_t width, const VectorProfile* profile) {
  ensure(width > 0 && options.heads > 0, "make_clipping() needs a width and a number of heads");
  if (options.clip && !is_positive(*options.clip))
    fail(ErrorKind::bad_input, "option `clip` must be a positive number");
  if (options.keep && options.structure != Structure::low_rank && options.structure != Structure::sparse) {
    fail(ErrorKind::bad_input, structure_name(options.structure),
         " noise keeps every value. Only low-rank and sparse noise take a number to keep.");
  }
  if (profile == nullptr && !options.clip) {
    fail(ErrorKind::bad_input,
         "this noise needs a clip norm. Give option `clip`, or option `profile` with a file made by tercet "
         "privacy profile.");
  }
  if (profile != nullptr) {
    check_profile(*profile, "the profile");
    if (profile->width != width) {
      fail(ErrorKind::bad_input, "the profile is of results with ", profile->width,
           " values, and this one has ", width, ". Make one for this model with tercet privacy profile.");
    }
  }

  Clipping clipping =
      profile != nullptr ? profiled_clipping(options, *profile) : fixed_clipping(options, width);
  if (options.clip) {
    std::vector<double>& clips = clipping.clips;
    const double whole = std::sqrt(dot(clips.data(), clips.data(), clips.size()));
    for (double& clip : clips) clip = clip / whole * *options.clip;
  }
  return clipping;
}

}  // namespace tercet::privacy
