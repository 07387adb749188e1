#pragma once

// Which slots of a sequence count, and rotations by secret positions. docs/conversations.md has the argument.

#include "protocols/backend.h"
#include "protocols/exact/maths/rounding.h"
#include "protocols/rotation_table.h"

namespace tercet::exact {

struct SavedSequence final : SavedCache {
  using HostParts = std::vector<Indices>;

  struct Block {
    HostParts parts;
    int ring = 0;
  };

  std::size_t slots = 0;
  std::size_t marked = 0;
  HostParts padding;
  std::map<std::size_t, std::array<Block, 2>> layers;
};

/// A sequence's cache under this engine. Its words are numbers of a scheme's ring().
struct CachedSequence final : SequenceCache {
  CachedSequence(std::size_t slots, std::size_t most_slots) : slots(slots), most_slots(most_slots) {}

  [[nodiscard]] SavedSequence save(Device& device, std::size_t filled) const;
  void restore(Device& device, const SavedSequence& saved);
  void extend(Scheme& ring, const Extension& extension);

  /// Of the slot after the last extension, modulo 2^bits.
  [[nodiscard]] Number next_position(Scheme& ring, int bits) const;

  std::size_t slots;
  std::size_t most_slots;  ///< Of any sequence that may share a step with it.
  Bits padding;            ///< For each slot up to the last extension's end, whether it does not count.
  std::map<std::size_t, std::array<Number, 2>> layers;  ///< Keys and values, each [slots, width].
};

/// The cosines and sines of one step's tokens, where their positions are secret.
class SecretAngles {
 public:
  /// BackendRun::place().
  void place(const Number& positions, std::size_t slots);
  [[nodiscard]] bool are_placed() const { return positions_.size() > 0; }

  /// Turns each head of each token, by rotation_factors() with `fraction` bits. One round, and those of a
  /// lookup the first time.
  Number rotate(Scheme& scheme, const Number& x, const Rotation& rotation, int fraction, int ring);

 private:
  Number factors(Scheme& scheme, const Rotation& rotation, int fraction);

  Number positions_;
  std::size_t rows_ = 0;
  RotationTables tables_;
  std::map<int, Number> factors_;  ///< By fraction.
};

}  // namespace tercet::exact
