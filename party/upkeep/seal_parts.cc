#include "party/upkeep/seal_parts.h"

#include <cstring>

namespace tercet::upkeep {

v1::SealPart part_of(const Recovery& recovery, const std::optional<Seal>& seal) {
  v1::SealPart part;
  if (!seal) return part;
  part.set_salt(seal->salts.at(recovery.common_side()).data(), sizeof(Digest));
  part.set_commitments(seal->commitments.data(), sizeof(seal->commitments));
  return part;
}

std::optional<Seal> join_seal(const Recovery& recovery, const std::array<v1::SealPart, 2>& parts,
                              const ShareDigests& share, const std::string& what) {
  const std::string& commitments = parts[0].commitments();
  Seal seal;
  if (commitments != parts[1].commitments() ||
      (!commitments.empty() && commitments.size() != sizeof(seal.commitments))) {
    fail(ErrorKind::cheating, recovery.survivors(), " give different commitments for ", what,
         ", so one of them has altered its own");
  }
  if (commitments.empty()) return std::nullopt;
  std::memcpy(seal.commitments.data(), commitments.data(), commitments.size());
  for (std::size_t side = 0; side < 2; ++side) {
    const std::string& salt = parts.at(side).salt();
    if (salt.size() == sizeof(Digest)) std::memcpy(seal.salts.at(side).data(), salt.data(), salt.size());
    if (!seal.holds(recovery.lost, side, share.at(side))) {
      fail(ErrorKind::cheating, "party ", recovery.source(side), " has altered its component of ", what,
           ": it does not match the commitment that both survivors hold");
    }
  }
  return seal;
}

}  // namespace tercet::upkeep
