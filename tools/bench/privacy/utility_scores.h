#pragma once

// Exact answers, and how far a noised one is from them.

#include <span>
#include <vector>

#include "models/tokenizer/tokenizer.h"
#include "privacy/query.h"

namespace tercet {

using Numbers = std::span<const double>;

double euclidean_distance(Numbers a, Numbers b);

/// The mean cosine of each row of `exact` with that of `found`, or with `found` if that is one row.
double mean_cosine(Numbers found, Numbers exact, std::size_t width);

/// The place of the largest value in each row.
std::vector<double> largest_in_rows(Numbers rows, std::size_t width);

/// The percentage of `found` that equal their label.
double accuracy(Numbers found, std::span<const std::size_t> labels);

/// The mean of the rows, weighted as `attention` weighs them if there is a query's `embedding`.
std::vector<double> exact_mean(Numbers rows, std::size_t width, const privacy::Query& query,
                               Numbers embedding);

/// How many of the `top` tokens that the most records hold are among the `top` of `counts`. Tokens that the
/// tokenizer's template adds are left out of both.
double top_terms_found(Numbers counts, std::span<const std::vector<Token>> records, std::size_t top);

}  // namespace tercet
