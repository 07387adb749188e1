#pragma once

// A checkpoint's rotary position embedding, with its scaling applied.

#include "protocols/operations.h"

namespace tercet {

class GgufHeader;
class Settings;

Rotation read_rotation(const Settings& file, int head_width, int positions);
Rotation read_rotation(const GgufHeader& header, int head_width, Rotation::Pairs pairs);

}  // namespace tercet
