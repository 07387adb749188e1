#pragma once

#include <cstdint>
#include <vector>

namespace tercet {

/// The most host memory that each of this process's three local parties has held so far, in bytes. Empty
/// where /proc does not tell.
std::vector<std::uint64_t> peak_party_memory();

}  // namespace tercet
