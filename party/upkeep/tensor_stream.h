#pragma once

// A model's share as a series of tensors, from a file, to a file, and between parties.

#include "party/serve/joint_call.h"
#include "party/store/store.h"

namespace tercet::upkeep {

/// Reads the parts of a file after its card. Returns its seal.
std::optional<Seal> each_tensor(const v1::ModelHeader& header, const ModelCard& card, const PartSource& parts,
                                const std::function<void(Modulus, TensorShare)>& visit);

/// Writes a draft of a share file, and hashes its components.
class TensorWriter {
 public:
  TensorWriter(const Store& store, const v1::ModelHeader& header, const std::string& card);

  void write(Modulus modulus, const TensorShare& tensor);

  /// After the last tensor.
  ShareDigests digests() { return {hashes_[0].finish(), hashes_[1].finish()}; }
  std::unique_ptr<ShareDraft> finish(const std::optional<Seal>& seal);

 private:
  std::unique_ptr<ShareDraft> draft_;
  std::optional<Modulus> modulus_;
  std::array<ComponentDigest, 2> hashes_;
};

/// In pieces, and no faster than the peer takes them.
void send_words(Peers& peers, int to, std::span<const std::uint64_t> words);
std::vector<std::uint64_t> receive_words(Peers& peers, int from, std::size_t size);

/// What a tensor's words go in.
inline constexpr std::size_t kPieceWords = std::size_t{1} << 20;

}  // namespace tercet::upkeep
