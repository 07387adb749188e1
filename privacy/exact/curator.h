#pragma once

// A Curator under the exact engines. It runs in the ring under all of them.

#include <optional>

#include "privacy/curator.h"
#include "privacy/formats.h"
#include "privacy/noise.h"
#include "protocols/exact/maths/rounding.h"

namespace tercet::privacy {

/// The ring of records, of sums and of noise.
inline constexpr int kReleaseRing = kRecordRing;

/// In kReleaseRing.
using ExactRecords = Columns<exact::Number>;

/// One party's side of one release.
class ExactCurator {
 public:
  /// The scheme and its `keys` must serve no other release.
  ExactCurator(exact::Scheme& scheme, ReleaseKeys keys, const ReleasePlan& plan);

  exact::Number sums(const ExactRecords& records, std::size_t groups);
  ResultShare noised(const exact::Number& sums);

  /// For `state`, on rows of the engine's own scheme, which it gives back in `ring`.
  exact::Fixed cut(const exact::Fixed& rows, int ring);

 private:
  /// Both holders of a key put its draws into the component that they have in common, so that none can leave
  /// them out unnoticed.
  struct Randomness {
    exact::Neighbours<NoiseSource> noise;
    exact::Neighbours<Key> coin_keys;
  };

  exact::Number attention_sums(const ExactRecords& records, std::size_t groups);
  exact::Number with_noise(const exact::Number& x);
  Randomness& randomness();

  exact::Scheme& scheme_;
  exact::Scheme& ring_;
  const ReleasePlan& plan_;
  const ReleaseKeys keys_;
  std::optional<Randomness> randomness_;
  std::uint64_t next_coin_ = 0;
};

}  // namespace tercet::privacy
