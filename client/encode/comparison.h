#pragma once

#include <optional>
#include <span>
#include <vector>

#include "models/card.h"

namespace tercet {

/// How near a model's secure outputs are to its float ones, over some records.
class Comparison {
 public:
  /// The least cosine at which two embeddings count as the same.
  static constexpr double kSameCosine = 0.999;

  /// `width` is that of one label's or token's logits, or of an embedding.
  Comparison(Task task, std::size_t width) : task_(task), width_(width) {}

  void add(std::size_t record, std::span<const float> secure, std::span<const float> reference);

  /// What is counted: labels, tokens or embeddings, or for a model of one score, pairs of records.
  [[nodiscard]] const char* unit() const;
  [[nodiscard]] std::size_t compared() const { return compared_; }
  [[nodiscard]] std::size_t agreed() const { return agreed_; }
  [[nodiscard]] const std::vector<std::size_t>& differing_records() const { return differing_; }

  [[nodiscard]] double worst_error() const { return worst_error_; }
  [[nodiscard]] std::size_t worst_record() const { return worst_record_; }
  [[nodiscard]] double mean_error() const { return error_sum_ / static_cast<double>(values_); }
  [[nodiscard]] std::optional<double> least_cosine() const { return least_cosine_; }

 private:
  void count(std::size_t record, bool agrees);
  void compare_row(std::size_t record, std::span<const float> secure, std::span<const float> reference);

  Task task_;
  std::size_t width_;
  std::size_t compared_ = 0;
  std::size_t agreed_ = 0;
  std::vector<std::size_t> differing_;
  double worst_error_ = 0;
  std::size_t worst_record_ = 0;
  double error_sum_ = 0;
  std::size_t values_ = 0;
  std::optional<double> least_cosine_;
  std::vector<std::pair<float, float>> scores_;
};

}  // namespace tercet
