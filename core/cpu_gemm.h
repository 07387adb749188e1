#pragma once

#include <cstddef>

#include "core/device.h"
#include "core/instruction_set.h"
#include "core/thread_pool.h"

namespace tercet {

/// Blocked, vectorised, threaded products of matrices of `Value`, computed in `Element`: 64-bit words in
/// 64 or 32 bits, or floats in float.
template <class Value, class Element>
struct CpuGemm {
  /// The size of a packed matrix.
  static std::size_t packed_elements(MatrixShape shape);

  /// Lays the rows out as panels, in which one cache line holds a column of neighbouring rows.
  static void pack(ThreadPool& pool, const Value* matrix, MatrixShape shape, Element* packed,
                   PackForm form = {});

  /// result = left · rightᵀ, where `left` is [batch, rows, depth] and `right` was packed from `shape`.
  /// Only words take an addend, and keep only their low `bits`.
  static void multiply(ThreadPool& pool, const Value* left, std::size_t rows, const Element* right,
                       MatrixShape shape, Value* result, InstructionSet set = best_instruction_set(),
                       const ProductForm& form = {}, int bits = 64);
};

}  // namespace tercet
