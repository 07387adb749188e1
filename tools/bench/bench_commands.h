#pragma once

#include "tools/command/command_line.h"

namespace tercet {

/// bench model.
void add_bench_commands(Command tercet);

}  // namespace tercet
