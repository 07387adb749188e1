#pragma once

#include "tools/command/command_line.h"

namespace tercet {

/// consent, recover and refresh, in the `cluster` group.
void add_upkeep_commands(Command cluster);

}  // namespace tercet
