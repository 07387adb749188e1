#pragma once

// The reference engines' norm and attention. Both are exact but for rounding to the plan's formats.

#include <span>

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

/// Where one key head of one record lies in those tensors, with the query heads that share it.
struct AttentionHead {
  ClearRows queries;  ///< Of the first query head. The others follow it in each row.
  ClearRows keys;
  std::size_t group = 1;
  bool causal = false;           ///< The queries are those of the last keys, and see no later one.
  std::span<const int> present;  ///< Empty, or 0 for each key that no query sees.
};

/// Writes the heads' part of the context.
template <class Number>
void attend(const ClearArithmetic<Number>& arithmetic, const AttentionTensors<Number>& tensors,
            const AttentionHead& head, const std::string& name);

}  // namespace tercet
