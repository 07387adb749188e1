#pragma once

#include "tools/command/command_line.h"

namespace tercet {

/// Adds `kernel` to the group `bench`.
void add_kernel_command(Command bench);

}  // namespace tercet
