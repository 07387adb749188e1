#pragma once

#include <functional>
#include <string>

#include "fuzz/target.h"

namespace tercet::fuzz {

using MutateBytes = std::function<void(std::string&)>;

/// Makes one random change. Most changes to JSON leave it well formed, and so reach the code behind the
/// parser.
void mutate(Input& input, unsigned seed, const MutateBytes& mutate_bytes);

}  // namespace tercet::fuzz
