#include "party/store/settlement.h"

#include <algorithm>
#include <set>

#include "api/upkeep.pb.h"
#include "party/serve/joint_call.h"

namespace tercet {
namespace {

bool has_staged(const v1::Standing& standing, const std::string& id) {
  return std::ranges::count(standing.staged(), id) > 0;
}

/// For all the parties together.
Verdict decide(const std::vector<v1::Standing>& standings, std::optional<int> lost) {
  if (std::ranges::any_of(standings, &v1::Standing::busy)) return {.settled = false};
  std::set<std::string> staged;
  for (const v1::Standing& each : standings) staged.insert(each.staged().begin(), each.staged().end());
  Verdict verdict;
  for (const std::string& id : staged) {
    bool applied = false;
    bool held = true;
    for (int party = 0; party < kParties; ++party) {
      const v1::Standing& each = standings.at(party);
      applied = applied || each.current() == id;
      held = held && (party == lost || each.current() == id || has_staged(each, id));
    }
    if (!applied) {
      verdict.drop.push_back(id);
    } else if (held && !verdict.apply) {
      verdict.apply = id;
    } else {
      verdict.settled = false;
    }
  }
  return verdict;
}

}  // namespace

Verdict settle(JointCall& joint, const Standing& own, std::optional<int> lost) {
  v1::Standing message;
  message.set_current(own.current);
  for (const std::string& id : own.staged) message.add_staged(id);
  message.set_busy(own.busy);
  const std::array<std::string, kParties> said = joint.exchange(message.SerializeAsString());
  std::vector<v1::Standing> standings;
  std::string heard;
  for (int party = 0; party < kParties; ++party) {
    standings.push_back(parse_said<v1::Standing>(party, said.at(party)));
    heard += concat(said.at(party).size(), ':', said.at(party));
  }
  if (!joint.all_say(heard))
    fail(ErrorKind::cheating, "a party gave the other two different accounts of an interrupted change");

  Verdict verdict = decide(standings, lost);
  if (verdict.apply && !has_staged(message, *verdict.apply)) verdict.apply.reset();
  std::erase_if(verdict.drop, [&](const std::string& id) { return !has_staged(message, id); });
  return verdict;
}

}  // namespace tercet
