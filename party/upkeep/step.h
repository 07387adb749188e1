#pragma once

#include <set>
#include <string>

#include "api/upkeep.pb.h"
#include "party/serve/joint_call.h"

namespace tercet::upkeep {

/// One party's side of a step of a recovery or a refresh.
struct Step {
  JointCall& joint;
  v1::UpkeepReply& reply;
  std::function<void(const std::string&)> log;
  bool recovering = false;

  [[nodiscard]] int self() const { return joint.peers().self(); }

  /// For the caller and, at once, for the log, since a peer can keep the step from ending.
  void notice(const auto&... parts) const { log(*reply.add_notices() = concat(parts...)); }

  /// Called before shares without a seal get one, which would hide that a recovery could not check them.
  void meet_unsealed(const std::string& what) const;

  /// The names that any of the three has. Two rounds.
  [[nodiscard]] std::set<std::string> unite(const std::set<std::string>& own) const;

  /// What each party says, once it is known to have told the other two the same. Two rounds.
  [[nodiscard]] std::array<std::string, kParties> broadcast(std::string_view own) const;
};

/// A step in which two survivors refill the `lost` party.
struct Recovery : Step {
  int lost;

  [[nodiscard]] bool is_lost() const { return self() == lost; }

  /// The survivor that holds the lost party's component on this side, as its own on the other.
  [[nodiscard]] int source(std::size_t side) const {
    return side == 0 ? previous_party(lost) : next_party(lost);
  }

  /// For a survivor: the side of its own share that the lost party should have too.
  [[nodiscard]] std::size_t common_side() const { return self() == source(0) ? 1 : 0; }

  /// "parties 0 and 2".
  [[nodiscard]] std::string survivors() const;
};

}  // namespace tercet::upkeep
