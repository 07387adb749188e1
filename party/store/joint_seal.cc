#include "party/store/joint_seal.h"

#include <algorithm>
#include <cstring>

namespace tercet {

std::vector<Seal> seal_together(JointCall& joint, std::span<const ShareDigests> shares) {
  const int self = joint.peers().self();
  const PairKeys keys = joint.confirm(concat("seal ", shares.size()));
  std::vector<Seal> seals(shares.size());
  std::string own;
  for (std::size_t i = 0; i < shares.size(); ++i) {
    for (std::size_t side = 0; side < 2; ++side) {
      Digest& salt = seals[i].salts.at(side);
      std::ranges::copy(derive_key(concat("salt ", i), side == 0 ? keys.previous : keys.next).expose_secret(),
                        salt.begin());
      const Digest commitment = commit_to_component(component_number(self, side), salt, shares[i].at(side));
      own.append(reinterpret_cast<const char*>(commitment.data()), commitment.size());
    }
  }

  const std::array<std::string, kParties> said = joint.exchange(own);
  const auto commitment = [&](int party, std::size_t index, std::size_t side) {
    if (said.at(party).size() != own.size())
      fail(ErrorKind::cheating, "party ", party, " sent the wrong number of commitments");
    return std::string_view(said.at(party)).substr((2 * index + side) * sizeof(Digest), sizeof(Digest));
  };
  for (std::size_t i = 0; i < shares.size(); ++i) {
    for (int party = 0; party < kParties; ++party) {
      if (commitment(party, i, 0) != commitment(previous_party(party), i, 1)) {
        fail(ErrorKind::cheating, "parties ", previous_party(party), " and ", party,
             " have different copies of the component that they both hold, so nothing was changed");
      }
      std::memcpy(seals[i].commitments.at(party).data(), commitment(party, i, 0).data(), sizeof(Digest));
    }
  }
  return seals;
}

}  // namespace tercet
