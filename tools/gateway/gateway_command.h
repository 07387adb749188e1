#pragma once

#include "tools/command/command_line.h"

namespace tercet::gateway {

void add_gateway_command(Command tercet);

}  // namespace tercet::gateway
