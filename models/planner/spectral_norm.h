#pragma once

#include <cstddef>
#include <span>

#include "core/thread_pool.h"

namespace tercet {

double sum_of_squares(std::span<const float> values);

/// An upper bound on the largest singular value of a row-major matrix, that holds despite rounding. It
/// is at most the 16th root of the rank above the truth, and a little more for that rounding.
double spectral_norm_bound(ThreadPool& threads, std::span<const float> matrix, std::size_t columns);

}  // namespace tercet
