#pragma once

#include <string>
#include <vector>

#include "runtime/profile/profiler.h"

namespace tercet {

/// An SVG picture with a panel for each of kHeadParts, and in it a mark for each head of each layer.
std::string plot_norms(const std::vector<HeadNorms>& heads, const std::string& title);

}  // namespace tercet
