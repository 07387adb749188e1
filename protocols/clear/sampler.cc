#include "protocols/clear/sampler.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "core/error.h"

namespace tercet {

std::int32_t choose_token(std::span<const float> logits, const Sampling& sampling, std::uint32_t draw) {
  if (!std::all_of(logits.begin(), logits.end(), [](float logit) { return std::isfinite(logit); }))
    fail(ErrorKind::bad_input, "the model's logits overflow single precision. Its weights may be damaged.");
  const auto best = std::max_element(logits.begin(), logits.end());
  if (sampling.temperature == 0) return static_cast<std::int32_t>(best - logits.begin());

  std::vector<std::int32_t> candidates(logits.size());
  std::iota(candidates.begin(), candidates.end(), 0);
  if (sampling.top_k > 0) {
    const auto end = candidates.begin() + std::min<std::ptrdiff_t>(sampling.top_k, std::ssize(logits));
    std::partial_sort(candidates.begin(), end, candidates.end(), [&](std::int32_t a, std::int32_t b) {
      return logits[a] != logits[b] ? logits[a] > logits[b] : a < b;
    });
    candidates.erase(end, candidates.end());
  }
  std::vector<double> cumulative(candidates.size());
  double total = 0;
  for (std::size_t i = 0; i < candidates.size(); ++i)
    cumulative[i] = total += std::exp((double{logits[candidates[i]]} - *best) / sampling.temperature);
  const auto chosen =
      std::upper_bound(cumulative.begin(), cumulative.end() - 1, std::ldexp(draw, -kDrawBits) * total);
  return candidates[chosen - cumulative.begin()];
}

}  // namespace tercet
