#pragma once

#include "tools/command/command_line.h"

namespace tercet {

/// `profile`, in the group `privacy`.
void add_profile_command(Command privacy);

}  // namespace tercet
