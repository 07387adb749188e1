#pragma once

#include "tercet/access.h"
#include "tools/command/command_line.h"

namespace tercet {

/// `grant`, `revoke` and `grants`, in the group of commands for that kind of thing.
void add_grant_commands(Command group, sdk::Kind kind);

}  // namespace tercet
