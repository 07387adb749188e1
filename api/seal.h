#pragma once

// Only one survivor holds each component of a lost share, and could alter it. So all three parties store a
// commitment to every component. docs/security.md has the argument.

#include <array>
#include <span>
#include <vector>

#include "core/digest.h"
#include "net/channel.h"
#include "sharing/replicated.h"

namespace tercet {
namespace v1 {
class Seal;
}

/// One party's seal on one secret. It is stored as it lies in memory.
struct Seal {
  /// Of its two components. Without a salt, the party that lacks a component could test a guess of the
  /// secret.
  std::array<Digest, 2> salts{};
  std::array<Digest, kParties> commitments{};

  /// Whether these are the digests of `party`'s component on this side.
  [[nodiscard]] bool holds(int party, std::size_t side, const Digest& component) const;
};
static_assert(sizeof(Seal) == 5 * sizeof(Digest));

/// The digests of a party's two components.
using ShareDigests = std::array<Digest, 2>;

/// Hashes one component over all the tensors of a model.
class ComponentDigest {
 public:
  /// The next tensor's, whose words may still go on.
  void add(const Component& component);
  void add_words(std::span<const std::uint64_t> words) { hash_.add(std::as_bytes(words)); }
  Digest finish() { return hash_.finish(); }

 private:
  Sha256 hash_;
};

/// Which of the three a party holds on this side.
int component_number(int party, std::size_t side);
Digest commit_to_component(int number, const Digest& salt, const Digest& component);

/// The three parties' seals, from one who knows all three components.
std::array<Seal, kParties> seal_as_owner(const std::array<Digest, kParties>& components);

void write_seal(const Seal& seal, v1::Seal& message);

/// Throws bad_input if it is malformed.
Seal read_seal(const v1::Seal& message);

}  // namespace tercet
