#pragma once

// Bounds that hold for every row of a tensor whatever the input, and how operations transform them.

#include <cstddef>
#include <functional>
#include <vector>

#include "core/thread_pool.h"
#include "protocols/operations.h"
#include "protocols/weights.h"

namespace tercet {

struct Bounds {
  /// Bounds the Euclidean length of `count` columns from `first`. It may be costly, so it is run on demand.
  using Length = std::function<double(std::size_t first, std::size_t count)>;

  std::vector<double> columns;  ///< Bounds the magnitude of each column.
  Length length_of;

  [[nodiscard]] double largest() const;
  [[nodiscard]] double length(std::size_t first, std::size_t count) const;
  [[nodiscard]] double length() const { return length(0, columns.size()); }

  /// After each value grows by up to a `factor`, and then moves by up to `error`.
  [[nodiscard]] Bounds loosened(double error, double factor = 1) const;

  /// With the whole row's length worked out once, and standing for every part of the row.
  [[nodiscard]] Bounds settled() const;
};

/// A weight as the engines have it: each value may be `error` from the owner's.
struct RoundedWeight {
  std::function<std::shared_ptr<const Weight>()> read;  ///< Bounds keep this, and never the values.
  double error;
};

/// Of rows that are `parts` runs of `width` columns, each no longer than `length`.
Bounds ball_bounds(std::size_t width, double length, std::size_t parts = 1);

/// Of any row of `table`.
Bounds row_bounds(const RoundedWeight& table);

Bounds sum_bounds(const Bounds& a, const Bounds& b);

/// Of x · matrixᵀ, x ⊙ gain, and x · centre repeated in every column.
Bounds product_bounds(ThreadPool& threads, const Bounds& x, const RoundedWeight& matrix);
Bounds gain_bounds(const Bounds& x, const RoundedWeight& gain);
Bounds centre_bounds(const Bounds& x, const RoundedWeight& centre);

/// Of a ⊙ b.
Bounds elementwise_bounds(const Bounds& a, const Bounds& b);

/// Of x with each head turned by any angles.
Bounds rotation_bounds(const Bounds& x, const Rotation& rotation);

/// The length of each head.
std::vector<double> head_lengths(const Bounds& x, std::size_t heads);

/// Of rows in which `group` heads in turn are convex mixtures of one of the `heads` of other rows.
Bounds mixture_bounds(const Bounds& x, std::size_t heads, std::size_t group);

}  // namespace tercet
