#pragma once

#include "tools/command/command_line.h"

namespace tercet {

/// Adds `noise` to the group `bench`.
void add_noise_bench(Command bench);

}  // namespace tercet
