#pragma once

#include "client/command/command_line.h"
#include "tercet/access.h"

namespace tercet {

/// `grant`, `revoke` and `grants`, in the group of commands for that kind of thing.
void add_grant_commands(Command group, sdk::Kind kind);

}  // namespace tercet
