#pragma once

#include "tools/command/command_line.h"

namespace tercet {

/// Adds `audit` to the group `privacy`.
void add_audit_command(Command privacy);

}  // namespace tercet
