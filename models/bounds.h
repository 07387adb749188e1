#pragma once

// Bounds that hold for every row of a tensor whatever the input, and how operations transform them.

#include <cstddef>
#include <functional>
#include <vector>

#include "core/thread_pool.h"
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
};

/// A weight as the engines have it: each value may be `error` from the owner's.
struct RoundedWeight {
  const Weight& weight;
  double error;
};

/// Of rows no longer than `length`.
Bounds ball_bounds(std::size_t width, double length);

/// Of any row of `table`.
Bounds row_bounds(const RoundedWeight& table);

Bounds sum_bounds(const Bounds& a, const Bounds& b);

/// Of x · matrixᵀ, x ⊙ gain, and x · centre repeated in every column.
Bounds product_bounds(ThreadPool& threads, const Bounds& x, const RoundedWeight& matrix);
Bounds gain_bounds(const Bounds& x, const RoundedWeight& gain);
Bounds centre_bounds(const Bounds& x, const RoundedWeight& centre);

/// Of rows in which each head is a convex mixture of that head in other rows.
Bounds mixture_bounds(const Bounds& x, std::size_t heads);

}  // namespace tercet
