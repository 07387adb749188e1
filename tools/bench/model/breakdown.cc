#include "tools/bench/model/breakdown.h"

#include <algorithm>
#include <set>

#include "core/error.h"

namespace tercet {
namespace {

constexpr std::array kTimes = {&Usage::seconds, &Usage::peer_wait_seconds, &Usage::device_wait_seconds};

Usage usage_of(const Readings& party, const std::string& name) {
  const auto found = party.operators.find(name);
  return found == party.operators.end() ? Usage{} : found->second;
}

/// In how many operators a party's chain grew, and by how much. Its whole chain would not tell who sets the
/// pace: a helper runs ahead, and its chain catches up all at once, wherever it next hears from the others.
std::pair<std::size_t, std::uint64_t> involvement(const Readings& party) {
  std::pair<std::size_t, std::uint64_t> sum;
  for (const auto& [name, usage] : party.operators) {
    if (name != kOtherWork && usage.traffic.rounds > 0)
      sum = {sum.first + 1, sum.second + usage.traffic.rounds};
  }
  return sum;
}

Traffic less(const Traffic& whole, const Traffic& part) {
  if (part.bytes > whole.bytes || part.online_bytes > whole.online_bytes || part.rounds > whole.rounds)
    fail(ErrorKind::cheating, "a party's figures for its operators exceed those for the whole request");
  return {whole.bytes - part.bytes, whole.online_bytes - part.online_bytes, whole.rounds - part.rounds};
}

Traffic divided(const Traffic& traffic, std::uint32_t steps) {
  return {traffic.bytes / steps, traffic.online_bytes / steps, traffic.rounds / steps};
}

}  // namespace

std::vector<OperatorRow> break_down(double seconds, const Traffic& traffic,
                                    std::span<const Readings> parties) {
  if (parties.empty()) return {};
  const auto pacer = std::ranges::max_element(parties, {}, involvement);
  std::set<std::string> names;
  OperatorRow other = {kOtherWork, seconds, traffic};
  for (int party = 0; party < kParties; ++party) {
    for (const auto& [name, usage] : parties[party].operators) names.insert(name);
    other.parties.at(party) = usage_of(parties[party], kOtherWork);
    other.parties.at(party).traffic = parties[party].total;
  }
  names.erase(kOtherWork);

  std::vector<OperatorRow> rows;
  for (const std::string& name : names) {
    const Usage paced = usage_of(*pacer, name);
    OperatorRow row = {name, paced.seconds, {.rounds = paced.traffic.rounds}};
    for (int party = 0; party < kParties; ++party) {
      const Traffic sent = (row.parties.at(party) = usage_of(parties[party], name)).traffic;
      row.traffic.bytes += sent.bytes;
      row.traffic.online_bytes += sent.online_bytes;
      other.parties.at(party).traffic = less(other.parties.at(party).traffic, sent);
    }
    other.seconds -= row.seconds;
    other.traffic = less(other.traffic, row.traffic);
    rows.push_back(std::move(row));
  }
  std::ranges::stable_sort(rows, std::greater(), &OperatorRow::seconds);
  rows.push_back(std::move(other));
  return rows;
}

std::vector<Readings> per_step(std::span<const Readings> first, std::span<const Readings> last,
                               std::uint32_t steps) {
  std::vector<Readings> parties(std::min(first.size(), last.size()));
  for (std::size_t party = 0; party < parties.size(); ++party) {
    parties[party].total = divided(less(last[party].total, first[party].total), steps);
    for (const auto& [name, after] : last[party].operators) {
      const Usage before = usage_of(first[party], name);
      if (after.calls == before.calls && name != kOtherWork) continue;
      Usage& step = parties[party].operators[name];
      step.calls = (after.calls - before.calls) / steps;
      step.traffic = divided(less(after.traffic, before.traffic), steps);
      for (const auto time : kTimes) step.*time = (after.*time - before.*time) / steps;
    }
  }
  return parties;
}

void average_times(std::span<Readings> parties, std::span<const Readings> others) {
  for (std::size_t party = 0; party < std::min(parties.size(), others.size()); ++party) {
    for (auto& [name, usage] : parties[party].operators) {
      const Usage other = usage_of(others[party], name);
      for (const auto time : kTimes) usage.*time = (usage.*time + other.*time) / 2;
    }
  }
}

}  // namespace tercet
