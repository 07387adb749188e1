#pragma once

#include <array>
#include <optional>

#include "tools/bench/link/link_shape.h"
#include "tools/command/command_line.h"

namespace tercet {

struct LinkBenchOptions {
  std::optional<LinkShape> link;
  int connections = 1;
  int repeat = 1;
  bool may_spin = true;
};

inline constexpr std::array<std::size_t, 4> kExchangeKibibytes = {1, 16, 64, 512};

/// What two parties get from the transport.
struct LinkFigures {
  double round_trip_ms = 0;       ///< The median, for a small message.
  double slow_round_trip_ms = 0;  ///< The 90th percentile.
  /// The mean of a round in which both send a message of each size, and then wait for the other's.
  std::array<double, kExchangeKibibytes.size()> exchange_ms{};
  double one_way_megabits = 0;
  double two_way_megabits = 0;  ///< In each direction, while both are busy.
  int spin_microseconds = 0;
};

/// Starts three meshes in this process, with TLS on loopback, and times the link between two of them.
LinkFigures bench_link(const LinkBenchOptions& options);

/// Adds `link` to the group `bench`.
void add_link_bench(Command bench);

}  // namespace tercet
