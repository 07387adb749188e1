#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "protocols/meter/readings.h"

namespace tercet {

/// What three parties spent on one operator.
struct OperatorRow {
  std::string name;
  double seconds = 0;
  Traffic traffic;
  std::array<Usage, kParties> parties;
};

/// A request by operator, with kOtherWork last. The rows add up to the request's time and traffic, and their
/// parties to what each of those sent. The parties work side by side, so a row has the seconds and rounds of
/// the one that waits for messages in the most operators. Empty without `parties`.
std::vector<OperatorRow> break_down(double seconds, const Traffic& traffic,
                                    std::span<const Readings> parties);

/// The mean of the `steps` between two readings of each party. Counts are rounded down.
std::vector<Readings> per_step(std::span<const Readings> first, std::span<const Readings> last,
                               std::uint32_t steps);

/// Gives `parties` the mean of their times and those of another run.
void average_times(std::span<Readings> parties, std::span<const Readings> others);

}  // namespace tercet
