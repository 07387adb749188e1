#pragma once

#include <optional>
#include <string>

#include "tests/protocols/rig/rig.h"

namespace tercet::test {

struct ResultPart {
  std::size_t count = 0;
  int bits = 0;
};

struct AuditOptions {
  int party = 0;
  std::optional<Stream> removed;
  int result_bits = 0;  ///< If set, the party colludes with the client, who is sent results of this width.
  std::vector<ResultPart> result_parts;  ///< The same for several results, one after another.
  bool bit_by_bit = false;               ///< Also look for a pad used twice inside one message. Slower.
  std::size_t tile_bytes = masked::kTileBytes;
};

/// Checks that everything a party receives is under a one-time pad. Returns what is wrong, or nothing.
///
/// All inputs and the party's own keys are held fixed. Each message must then have a keystream of the
/// third key to itself: redrawing that stream reaches every bit of the message, and changes no message
/// before it in some order of them all. So whatever the secrets, each message is uniform given the
/// earlier ones. No keystream may be drawn twice.
///
/// A colluding client adds the next party's result share to the view. The last share follows from the
/// other two and the client's own result.
std::string audit(const Program& program, const AuditOptions& options);

/// The keystreams that `party` cannot draw, of those that the run uses.
std::vector<Stream> streams_hidden_from(int party, const Transcript& transcript);

}  // namespace tercet::test
