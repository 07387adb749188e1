#pragma once

#include "tools/command/command_line.h"

namespace tercet {

/// `model verify`.
void add_verify_command(Command model);

}  // namespace tercet
