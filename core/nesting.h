#pragma once

#include <string_view>

namespace tercet {

/// Whether JSON, well formed or not, has more than `levels` lists and objects inside one another.
bool nests_deeper_than(std::string_view json, int levels);

}  // namespace tercet
