#pragma once

#include <array>

#include "api/party.pb.h"
#include "protocols/meter/readings.h"

namespace tercet {

/// Any level beyond the last is that one.
Metering read_metering(std::uint32_t level);

void write_readings(const Readings& readings, v1::Readings& message);

/// Names are cut down to printable ASCII without quotes or backslashes. Throws `cheating` for a span that no
/// party records.
Readings read_readings(const v1::Readings& message, const Traffic& total);

/// Those of all three parties, or none if any sent none.
template <class Reply>
std::vector<Readings> read_readings(const std::array<Reply, kParties>& replies) {
  std::vector<Readings> all;
  for (const Reply& reply : replies) {
    if (!reply.has_readings()) return {};
    all.push_back(read_readings(reply.readings(), {reply.bytes(), reply.online_bytes(), reply.rounds()}));
  }
  return all;
}

}  // namespace tercet
