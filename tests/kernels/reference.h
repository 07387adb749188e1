#pragma once

#include <algorithm>
#include <numeric>

#include "tests/kernels/fixture.h"

namespace tercet::test {

struct AttentionCase {
  int batch;
  int queries;
  int keys;
  int heads;
  int key_heads;
  int width;

  [[nodiscard]] std::size_t query_size() const { return std::size_t{1} * batch * queries * heads * width; }
  [[nodiscard]] std::size_t key_size() const { return std::size_t{1} * batch * keys * key_heads * width; }

  [[nodiscard]] std::string name() const {
    return concat(batch, " x ", queries, " queries, ", keys, " keys, ", heads, '/', key_heads, " heads of ",
                  width);
  }

  /// One row of the output, in float64. It sees the first `seen` keys.
  [[nodiscard]] Doubles attend_row(const Floats& q, const Floats& k, const Floats& v, int row,
                                   int seen) const {
    const auto key_start = [&](int key) {
      return ((row / heads / queries * keys + key) * key_heads + row % heads / (heads / key_heads)) * width;
    };
    Doubles scores(seen);
    for (int key = 0; key < seen; ++key) {
      for (int i = 0; i < width; ++i) scores[key] += double{q[row * width + i]} * k[key_start(key) + i];
    }
    const double most = *std::ranges::max_element(scores);
    for (double& score : scores) score = std::exp((score - most) / std::sqrt(width));
    const double sum = std::accumulate(scores.begin(), scores.end(), 0.0);
    Doubles out(width);
    for (int key = 0; key < seen; ++key) {
      for (int i = 0; i < width; ++i) out[i] += scores[key] / sum * v[key_start(key) + i];
    }
    return out;
  }

  /// Every `step`th row.
  [[nodiscard]] Doubles attend(const Floats& q, const Floats& k, const Floats& v, bool causal,
                               int step = 1) const {
    Doubles out;
    for (int row = 0; row < batch * queries * heads; row += step) {
      const Doubles one =
          attend_row(q, k, v, row, causal ? keys - queries + row / heads % queries + 1 : keys);
      out.insert(out.end(), one.begin(), one.end());
    }
    return out;
  }
};

}  // namespace tercet::test
