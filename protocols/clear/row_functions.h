#pragma once

// The reference engines' norm and attention. Both are exact but for rounding to the plan's formats.

#include <functional>

#include "protocols/clear/arithmetic.h"
#include "protocols/engine.h"

namespace tercet {

/// Engine::norm(), in two tiers where the plan has them.
template <class Number>
ClearTensor<Number> norm_rows(const ClearArithmetic<Number>& arithmetic, const ClearTensor<Number>& x,
                              std::size_t width, const NormOptions& options, const std::string& name);

/// `context` is laid out as `query` is, and `value` as `key`.
template <class Number>
struct AttentionTensors {
  const ClearTensor<Number>& query;
  const ClearTensor<Number>& key;
  const ClearTensor<Number>& value;
  ClearTensor<Number>& context;
  std::span<const Number> bias;  ///< Any of the head's, by offset_column(), with the fraction of q · k.
};

/// Where one head of one record lies in those tensors.
struct AttentionHead {
  struct Rows {
    std::size_t first = 0;
    std::size_t count = 0;
    std::size_t stride = 0;
  };

  std::size_t width = 0;
  Rows queries;
  Rows keys;
  std::function<bool(std::size_t query, std::size_t key)> sees;
};

/// Writes the head's part of the context.
template <class Number>
void attend(const ClearArithmetic<Number>& arithmetic, const AttentionTensors<Number>& tensors,
            const AttentionHead& head, const std::string& name);

}  // namespace tercet
