#pragma once

// How the three parties change something together. Each first stages the change on its disk, and none applies
// it until all have. After a crash, a staged change is applied if any party has applied it, and otherwise
// dropped.

#include <optional>
#include <string>
#include <vector>

namespace tercet {

class JointCall;

/// What a party has, by the ids of changes.
struct Standing {
  std::string current;
  std::vector<std::string> staged;
  bool busy = false;  ///< A change that it has begun may still be applied.
};

/// What this party is to do with its staged changes.
struct Verdict {
  std::optional<std::string> apply;
  std::vector<std::string> drop;
  bool settled = true;  ///< Otherwise some party keeps a staged change.
};

/// The parties compare standings, and then what they have heard. A change can be applied without a `lost`
/// party. The caller lets nothing change its standing until it has carried out the verdict. Throws `cheating`
/// if a party told the other two different things. Two rounds.
Verdict settle(JointCall& joint, const Standing& own, std::optional<int> lost);

}  // namespace tercet
