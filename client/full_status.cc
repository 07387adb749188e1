#include "client/full_status.h"

#include <algorithm>

#include "core/error.h"

namespace tercet {

std::array<PartyStatus, kParties> full_status(const Cluster& cluster) {
  std::array<PartyStatus, kParties> statuses = cluster.status();
  if (!std::ranges::all_of(statuses, &PartyStatus::ready)) return statuses;
  try {
    const std::array<std::string, kParties> problems = cluster.collection_problems();
    for (int party = 0; party < kParties; ++party) statuses.at(party).problem = problems.at(party);
  } catch (const Error& error) {
    // A party that is too busy, or has just stopped, had a status all the same.
    if (error.kind() != ErrorKind::unavailable) statuses[0].problem = error.what();
  }
  return statuses;
}

}  // namespace tercet
