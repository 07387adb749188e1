#pragma once

#include "tools/command/command_line.h"

namespace tercet {

void add_op_command(Command bench);

}  // namespace tercet
