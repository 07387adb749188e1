#pragma once

#include "tools/command/command_line.h"

namespace tercet {

/// bench search.
void add_search_bench(Command bench);

}  // namespace tercet
