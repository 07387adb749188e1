#pragma once

#include "core/field_product.h"
#include "core/instruction_set.h"
#include "core/thread_pool.h"

namespace tercet {

/// A blocked, threaded product that reads both operands where they lie.
void multiply_field_on_cpu(ThreadPool& pool, const FieldProduct& product,
                           InstructionSet set = best_instruction_set());

}  // namespace tercet
