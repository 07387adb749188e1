#pragma once

// The float engine's vectorised loops, other than its products with packed matrices.

#include <span>
#include <vector>

#include "core/instruction_set.h"
#include "protocols/clear/arithmetic.h"
#include "protocols/operations.h"

namespace tercet::float_rows {

/// Whether the low 16 bits of every number are 0.
bool are_bfloat16(std::span<const float> numbers);

/// left · rowsᵀ and left · rows, where `left` has few rows. They read `right` where it lies.
std::vector<float> dot_with(std::span<const float> left, std::span<const float> right, const ClearRows& rows,
                            InstructionSet set = best_instruction_set());
std::vector<float> sum_of(std::span<const float> left, std::span<const float> right, const ClearRows& rows,
                          InstructionSet set = best_instruction_set());

/// Writes 2^(score − the largest score) for each score, or 0 if that is under 2^−100. Returns their sum.
float powers_of_two(std::span<const float> scores, std::span<float> powers,
                    InstructionSet set = best_instruction_set());

/// evaluate(), to within float rounding. False for an activation that has no quicker form, which changes
/// nothing.
bool activate(Activation activation, std::span<float> numbers, InstructionSet set = best_instruction_set());

}  // namespace tercet::float_rows
