#pragma once

#include <array>
#include <filesystem>
#include <span>

#include "protocols/meter/readings.h"

namespace tercet {

/// The nanoseconds to add to each party's times, to bring them onto party 0's clock. A clock is left alone
/// unless a message would then arrive before it was sent. If one would, it is set so that the quickest
/// messages take equally long both ways.
std::array<std::int64_t, kParties> clock_shifts(std::span<const Readings> parties);

/// Throws bad_input unless a trace can be written there. Changes nothing.
void check_trace_file(const std::filesystem::path& file);

/// Writes the three parties' spans in the JSON trace format of Chrome and Perfetto. Their names must need no
/// escapes.
void write_trace(const std::filesystem::path& file, std::span<const Readings> parties);

}  // namespace tercet
