#pragma once

// Which slots of a sequence count, and rotations by secret positions. Built from the other sub-protocols, so
// they send nothing of their own. docs/conversations.md has the argument.

#include "protocols/backend.h"
#include "protocols/masked/session.h"
#include "protocols/rotation_table.h"
#include "sharing/masked/pages.h"

namespace tercet::masked {

struct SavedSequence final : SavedCache {
  Pages::Saved pages;
  std::vector<Word> present;
  std::vector<Word> lead;
};

/// A sequence's cache under this engine.
struct PagedSequence final : SequenceCache {
  PagedSequence(PagePool& pool, std::size_t slots) : pages(pool, slots) {}
  PagedSequence(Device& device, PagePool& pool, std::size_t slots, const SavedSequence& saved);

  [[nodiscard]] SavedSequence save(Device& device, std::size_t slots) const;
  void extend(Session& session, const Extension& extension);

  /// Of the slot after the last extension.
  [[nodiscard]] Terms next_position(Local local) const;

  Pages pages;
  Operand present;  ///< For each slot up to the last extension's end, 1 if it counts and 0 if not.
  Terms lead;       ///< The position of the first token.
};

/// The cosines and sines of one step's tokens, where their positions are secret.
class SecretAngles {
 public:
  /// BackendRun::place().
  void place(Session& session, const Terms& positions, std::size_t slots);

  /// Each token's rotation_factors(), or nothing if no positions are placed. Sends nothing.
  Operand factors(Local local, const Rotation& rotation, int fraction);

 private:
  std::size_t rows_ = 0;
  Operand reached_;  ///< For each token and each of `rows_` positions, 1 unless that lies beyond its own.
  RotationTables tables_;
  std::map<int, PackedMatrix> differences_;  ///< By fraction: what each position adds to the one before.
  std::map<int, Operand> factors_;           ///< By fraction.
};

}  // namespace tercet::masked
