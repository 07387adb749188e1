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
  static constexpr int kElementBits = 8 * sizeof(Element);

  /// The size of a packed matrix.
  static std::size_t packed_elements(MatrixShape shape, int kept_bits = kElementBits);

  /// Lays the rows out as panels, in which one cache line holds an element of each of some neighbouring rows.
  /// It keeps only `kept_bits` of each entry, end to end in a row's elements, as a product with few rows
  /// takes as long as reading the matrix does. Those are a word's low bits, or a float's high 16 or 32.
  static void pack(ThreadPool& pool, const Value* matrix, MatrixShape shape, Element* packed,
                   PackForm form = {}, int kept_bits = kElementBits);

  /// result = left · rightᵀ, where `left` is [batch, rows, depth] and `right` was packed from `shape` with
  /// `kept_bits`. Only words take an addend, and keep only their low `bits`. If those are more than were
  /// kept, the entries are read as signed.
  static void multiply(ThreadPool& pool, const Value* left, std::size_t rows, const Element* right,
                       MatrixShape shape, Value* result, InstructionSet set = best_instruction_set(),
                       const ProductForm& form = {}, int bits = kElementBits, int kept_bits = kElementBits);
};

}  // namespace tercet
