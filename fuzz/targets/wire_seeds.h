#pragma once

#include "fuzz/target.h"

namespace tercet::fuzz {

std::vector<Input> wire_seeds();

}  // namespace tercet::fuzz
