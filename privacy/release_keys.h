#pragma once

#include <functional>
#include <utility>

#include "protocols/handshake.h"

namespace tercet::privacy {

/// The keys of one release, which hide its messages. Under aby3 its noise has others, which are drawn only
/// when the noise is needed, because drawing them spends the budget.
class ReleaseKeys : public PairKeys {
 public:
  ReleaseKeys(const PairKeys& keys, std::function<PairKeys()> draw = {})
      : PairKeys(keys), draw_(std::move(draw)) {}

  /// Call it once, at the same point at all three parties. It may talk to the peers.
  [[nodiscard]] PairKeys for_noise() const { return draw_ ? draw_() : PairKeys{previous, next}; }

 private:
  std::function<PairKeys()> draw_;
};

}  // namespace tercet::privacy
