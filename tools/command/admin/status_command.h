#pragma once

#include "tools/command/command_line.h"

namespace tercet {

/// `cluster status`.
void add_status_command(Command cluster);

}  // namespace tercet
