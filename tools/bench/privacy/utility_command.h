#pragma once

#include "tools/command/command_line.h"

namespace tercet {

/// `utility`, in the group `bench`.
void add_utility_command(Command bench);

}  // namespace tercet
