#pragma once

#include <cstdint>
#include <string>

#include "protocols/link_kind.h"

namespace tercet {

inline constexpr const char* kLinkUsage = "--link lan|metro|wan|MBIT,RTT_MS[,JITTER_MS]";
inline constexpr const char* kLinkHelp =
    "Shape every link: lan is 10000 Mbit/s with 0.2 ms round trip, metro is 5000 with 2, wan is 400 with 40 "
    "(default: no shaper)";

/// A network link to imitate.
struct LinkShape {
  double megabits = 0;  ///< A second, in each direction.
  double round_trip_ms = 0;
  double jitter_ms = 0;  ///< The most by which a one-way delay differs from half the round trip.

  /// Reads the value of --link. Throws bad_input.
  static LinkShape parse(const std::string& text);

  [[nodiscard]] std::string text() const;
  [[nodiscard]] double bytes_per_second() const { return megabits * 1e6 / 8; }
  [[nodiscard]] double one_way_seconds() const { return round_trip_ms / 2e3; }

  /// The setting that suits parties on such a link.
  [[nodiscard]] LinkKind kind() const {
    return round_trip_ms >= 5 ? LinkKind::wan : round_trip_ms >= 1 ? LinkKind::metro : LinkKind::lan;
  }

  /// What a request takes if computing is free, and no sending overlaps a round's delay.
  [[nodiscard]] double predict_seconds(std::uint32_t rounds, std::uint64_t busiest_link_bytes) const {
    return rounds * one_way_seconds() + static_cast<double>(busiest_link_bytes) / bytes_per_second();
  }
};

}  // namespace tercet
