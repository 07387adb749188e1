#include "client/encode/scores.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tercet {

std::vector<float> to_scores(std::span<const float> logits, Scoring scoring) {
  std::vector<float> scores(logits.begin(), logits.end());
  if (scoring == Scoring::sigmoid) {
    for (float& score : scores) score = 1 / (1 + std::exp(-score));
  } else if (scoring == Scoring::softmax) {
    const float largest = logits[argmax(logits)];
    float sum = 0;
    for (float& score : scores) {
      score = std::exp(score - largest);
      sum += score;
    }
    for (float& score : scores) score /= sum;
  }
  return scores;
}

double log_probability(std::span<const float> logits, std::size_t index) {
  const double largest = logits[argmax(logits)];
  double sum = 0;
  for (const float logit : logits) sum += std::exp(logit - largest);
  return logits[index] - largest - std::log(sum);
}

void normalise(std::span<float> values) {
  const double length = std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0));
  if (length == 0) return;
  for (float& value : values) value = static_cast<float>(value / length);
}

std::size_t argmax(std::span<const float> values) {
  return std::max_element(values.begin(), values.end()) - values.begin();
}

}  // namespace tercet
