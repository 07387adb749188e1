#pragma once

// Runs a program as three parties with fixed keys, and records all that each draws and receives.

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <vector>

#include "protocols/masked/session.h"

namespace tercet::test {

using Numbers = std::vector<std::int64_t>;

/// One party's part of a test. It returns that party's additive terms of a result.
using Program = std::function<std::vector<Word>(masked::Session&)>;

/// A keystream of the key that parties `key` and `key` + 1 have.
struct Stream {
  int key = 0;
  std::uint64_t number = 0;

  auto operator<=>(const Stream&) const = default;  // NOLINT(modernize-use-nullptr): it misreads the default.
};

struct RigOptions {
  std::array<const Device*, kParties> devices = {};  ///< The CPU where null.
  std::optional<Stream> removed;                     ///< This keystream is all zeros.
  std::optional<Stream> redrawn;                     ///< This one comes from another key,
  int trial = 0;                                     ///< which this picks.
  std::size_t tile_bytes = masked::kTileBytes;
  bool uses_host = false;  ///< Under `masked`, for small steps, beside each device that is given.
};

struct View {
  std::vector<std::vector<std::byte>> received;
  std::vector<Stream> drawn;
  std::vector<Word> result;

  bool operator==(const View&) const = default;
};

/// What a party has asked of its device.
struct Usage {
  std::size_t launches = 0;  ///< Of kernels, fills, packs and products. Copies are not counted.
  std::size_t waits = 0;
  std::set<int> kernels;  ///< Places in AllKernels.
};

struct Transcript {
  std::array<View, kParties> views;
  std::array<Usage, kParties> usage;
  Traffic traffic;

  /// The sum of the results, as signed numbers of `bits` bits.
  [[nodiscard]] Numbers reveal(int bits) const;
};

/// The keys that `party` has in every run.
PairKeys keys_of(int party);

Transcript run_program(const Program& program, const RigOptions& options = {});

/// This party's share of `secret`. The shares depend on the seed alone.
masked::Terms terms_of(masked::Session& session, const Numbers& secret, int fraction, int seed = 0);
masked::Masked masked_of(masked::Session& session, const Numbers& secret, int ring, int fraction);
masked::Operand operand_of(masked::Session& session, const Numbers& secret, int fraction);
std::array<Buffer, 2> components_of(masked::Session& session, const Numbers& secret, int seed = 0);

/// What a Program returns for a share of any form.
std::vector<Word> result_of(masked::Session& session, const masked::Terms& x);

template <masked::Form F>
std::vector<Word> result_of(masked::Session& session, const masked::Shared<F>& x) {
  return result_of(session, as_terms(x));
}

/// Both ends of (−limit, limit), the values around zero, and seeded random ones of every magnitude.
Numbers numbers_below(std::int64_t limit, std::size_t count, int seed = 1);

}  // namespace tercet::test
