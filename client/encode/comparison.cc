#include "client/encode/comparison.h"

#include <cmath>
#include <numeric>

#include "client/encode/scores.h"
#include "core/error.h"

namespace tercet {
namespace {

double dot(std::span<const float> left, std::span<const float> right) {
  return std::inner_product(left.begin(), left.end(), right.begin(), 0.0);
}

}  // namespace

const char* Comparison::unit() const {
  if (task_ == Task::embed) return "embeddings";
  if (task_ == Task::score) return "next tokens";
  if (task_ == Task::tag) return "tokens' labels";
  return width_ == 1 ? "pairs' orders" : "labels";
}

void Comparison::count(std::size_t record, bool agrees) {
  ++compared_;
  if (agrees) ++agreed_;
  if (!agrees && (differing_.empty() || differing_.back() != record)) differing_.push_back(record);
}

void Comparison::compare_row(std::size_t record, std::span<const float> secure,
                             std::span<const float> reference) {
  if (task_ == Task::embed) {
    const double lengths = std::sqrt(dot(secure, secure) * dot(reference, reference));
    const double cosine = lengths == 0 ? 0 : dot(secure, reference) / lengths;
    least_cosine_ = std::min(least_cosine_.value_or(1), cosine);
    count(record, cosine >= kSameCosine);
  } else if (width_ == 1) {
    for (const auto& [earlier_secure, earlier] : scores_)
      count(record, earlier == reference[0] || (earlier_secure < secure[0]) == (earlier < reference[0]));
    scores_.emplace_back(secure[0], reference[0]);
  } else {
    count(record, argmax(secure) == argmax(reference));
  }
}

void Comparison::add(std::size_t record, std::span<const float> secure, std::span<const float> reference) {
  ensure(secure.size() == reference.size() && secure.size() % width_ == 0, "two results differ in size");
  for (std::size_t index = 0; index < secure.size(); ++index) {
    const double error = std::abs(double{secure[index]} - reference[index]);
    if (error > worst_error_) worst_record_ = record;
    worst_error_ = std::max(worst_error_, error);
    error_sum_ += error;
  }
  values_ += secure.size();
  for (std::size_t first = 0; first < secure.size(); first += width_)
    compare_row(record, secure.subspan(first, width_), reference.subspan(first, width_));
}

}  // namespace tercet
