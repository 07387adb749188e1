#include "tools/bench/privacy/utility_scores.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

namespace tercet {
namespace {

double dot(Numbers a, Numbers b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

double cosine(Numbers a, Numbers b) {
  return dot(a, b) / std::sqrt(dot(a, a) * dot(b, b));
}

std::set<std::size_t> top_places(const std::vector<double>& counts, std::size_t top) {
  std::vector<std::size_t> places(counts.size());
  std::iota(places.begin(), places.end(), 0);
  std::ranges::stable_sort(places, std::greater(), [&](std::size_t place) { return counts[place]; });
  places.resize(std::min(top, places.size()));
  return {places.begin(), places.end()};
}

}  // namespace

double euclidean_distance(Numbers a, Numbers b) {
  double squares = 0;
  for (std::size_t i = 0; i < a.size(); ++i) squares += (a[i] - b[i]) * (a[i] - b[i]);
  return std::sqrt(squares);
}

double mean_cosine(Numbers found, Numbers exact, std::size_t width) {
  double sum = 0;
  for (std::size_t first = 0; first < exact.size(); first += width)
    sum += cosine(found.subspan(first % found.size(), width), exact.subspan(first, width));
  return sum * static_cast<double>(width) / static_cast<double>(exact.size());
}

std::vector<double> largest_in_rows(Numbers rows, std::size_t width) {
  std::vector<double> places;
  for (std::size_t first = 0; first < rows.size(); first += width) {
    const Numbers row = rows.subspan(first, width);
    places.push_back(static_cast<double>(std::ranges::max_element(row) - row.begin()));
  }
  return places;
}

double accuracy(Numbers found, std::span<const std::size_t> labels) {
  double right = 0;
  for (std::size_t i = 0; i < labels.size(); ++i) right += found[i] == static_cast<double>(labels[i]) ? 1 : 0;
  return 100 * right / static_cast<double>(labels.size());
}

std::vector<double> exact_mean(Numbers rows, std::size_t width, const privacy::Query& query,
                               Numbers embedding) {
  std::vector<double> mean(width);
  double weights = 0;
  for (std::size_t first = 0; first < rows.size(); first += width) {
    const Numbers row = rows.subspan(first, width);
    const double excess = embedding.empty() ? 0 : cosine(row, embedding) - query.saturation;
    const double weight = std::min(1.0, std::exp(excess / query.temperature));
    for (std::size_t i = 0; i < width; ++i) mean[i] += weight * row[i];
    weights += weight;
  }
  for (double& value : mean) value /= weights;
  return mean;
}

double top_terms_found(Numbers counts, std::span<const std::vector<Token>> records, std::size_t top) {
  std::vector<double> noised(counts.begin(), counts.end());
  std::vector<double> exact(counts.size());
  for (const std::vector<Token>& record : records) {
    std::set<std::int32_t> counted;
    for (const Token& token : record) {
      if (counted.insert(token.id).second) ++exact[token.id];
      if (token.word < 0) noised[token.id] = exact[token.id] = -HUGE_VAL;
    }
  }
  const std::set<std::size_t> wanted = top_places(exact, top);
  return static_cast<double>(std::ranges::count_if(top_places(noised, top), [&](std::size_t place) {
    return wanted.contains(place) && exact[place] > 0;
  }));
}

}  // namespace tercet
