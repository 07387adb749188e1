// Cluster's comparison of what the three parties hold of each collection.

#include <algorithm>
#include <map>
#include <thread>

#include "api/privacy_wire.h"
#include "client/cluster/state.h"

namespace tercet {
namespace {

using Problems = std::array<std::string, kParties>;

/// No collection's name starts so.
constexpr char kUnseen = '#';

struct Holding {
  std::string revision = "absent";
  std::uint64_t records = 0;
  std::uint64_t missing = 0;

  bool operator==(const Holding&) const = default;
};

struct Survey {
  Problems damage;
  std::map<std::string, std::array<Holding, kParties>> collections;
};

Survey survey(Dialer& dialer) {
  const auto replies = dialer.with_connections([&](const Connections& connections) {
    return ask_all<v1::CollectionsReply>(connections, kDescribeCollectionsMethod,
                                         std::array<v1::DescribeRequest, kParties>());
  });
  Survey found;
  for (int party = 0; party < kParties; ++party) {
    found.damage.at(party) = replies.at(party).damage();
    for (const v1::CollectionEntry& entry : replies.at(party).collections())
      found.collections[entry.name()].at(party) = {entry.revision(), entry.records(),
                                                   entry.records_missing()};
    for (const v1::CollectionEntry& entry : replies.at(party).unseen())
      found.collections[kUnseen + entry.name()].at(party) = {entry.revision(), 0, entry.records_missing()};
  }
  return found;
}

/// Empty if the party is in step with another, or a change is under way.
std::string difference(const std::array<Holding, kParties>& holdings, int party) {
  const Holding& own = holdings.at(party);
  if (own.missing != 0) return concat("lacks ", own.missing, " records");
  if (std::ranges::count(holdings, "", &Holding::revision) != 0 ||
      std::ranges::count(holdings, own.revision, &Holding::revision) != 1)
    return {};
  return concat("is out of step with the others, with ", own.records, " records");
}

Problems problems_in(const Survey& found) {
  Problems problems = found.damage;
  if (problems != Problems()) return problems;
  for (const auto& [name, holdings] : found.collections) {
    for (int party = 0; party < kParties; ++party) {
      const std::string fault = difference(holdings, party);
      if (fault.empty() || !problems.at(party).empty()) continue;
      problems.at(party) =
          concat("party ", party, ' ',
                 name.starts_with(kUnseen) ? "is out of step with the others on another client's collection"
                                           : concat(fault, " of collection \"", name, '"'),
                 ". If a command on it was interrupted, repeat that. Otherwise rebuild the "
                 "party with `tercet cluster recover --party ",
                 party, "`.");
    }
  }
  return problems;
}

}  // namespace

Problems Cluster::collection_problems() const {
  const Survey first = survey(*state_);
  if (problems_in(first) == Problems()) return {};
  // The three do not answer at one instant, so a difference counts only if it stays.
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  Survey second = survey(*state_);
  std::erase_if(second.collections, [&](const auto& each) {
    const auto before = first.collections.find(each.first);
    return before == first.collections.end() || before->second != each.second;
  });
  return problems_in(second);
}

}  // namespace tercet
