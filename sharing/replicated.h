#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/device.h"
#include "core/secret.h"

namespace tercet {

/// The names under which shares made by this file are stored.
inline constexpr const char* kReplicatedScheme = "replicated-z64";
inline constexpr const char* kMersenneScheme = "replicated-p61";

/// 2^64, or the prime 2^61 − 1. Under the prime, a seed's element i is mersenne::reduce() of words 2i and
/// 2i + 1 of its keystream.
enum class Modulus { ring, mersenne };

inline const char* scheme_name(Modulus modulus) {
  return modulus == Modulus::ring ? kReplicatedScheme : kMersenneScheme;
}

/// One of three summands of a secret: either words, or the seed of a keystream that gives them.
struct Component {
  std::optional<Key> seed;
  std::vector<std::uint64_t> words;
};

/// A party's share of x = c0 + c1 + c2 under a Modulus. Party i holds c(i) and c(i+1), in that order.
using ReplicatedShare = std::array<Component, 2>;

/// A party's share of one named matrix of a model.
struct TensorShare {
  std::string name;
  std::uint64_t rows = 0;
  std::uint64_t columns = 0;
  ReplicatedShare share;
  /// In place of `share`, a public weight as protocols/public_weight.h describes it.
  std::shared_ptr<const std::vector<std::uint64_t>> clear{};
};

/// Splits one secret under fresh seeds, a piece at a time. c0 and c2 are seeds, so only c1 is words, and
/// party 2's share has none.
class Splitter {
 public:
  explicit Splitter(Modulus modulus = Modulus::ring) : modulus_(modulus) {}

  /// Turns the secret's next words, in two's complement, into those of c1.
  void hide(std::span<std::uint64_t> words);

  /// The three shares, with `hidden` as the words of c1.
  [[nodiscard]] std::array<ReplicatedShare, 3> shares(std::vector<std::uint64_t> hidden) const;

 private:
  Modulus modulus_;
  std::array<Key, 2> seeds_ = {Key::random(), Key::random()};
  std::size_t done_ = 0;
};

/// The same all at once.
std::array<ReplicatedShare, 3> share_replicated(std::vector<std::uint64_t> secret,
                                                Modulus modulus = Modulus::ring);

/// The `size` words of a component. Throws bad_input if it holds another number, or a word that is not
/// below the modulus.
std::vector<std::uint64_t> expand(const Component& component, std::size_t size,
                                  Modulus modulus = Modulus::ring);

/// The same, on a device, for both of a party's components.
std::array<Buffer, 2> expand(Device& device, const ReplicatedShare& share, std::size_t size,
                             Modulus modulus = Modulus::ring);

}  // namespace tercet
