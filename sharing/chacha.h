#pragma once

#include <cstdint>

#include "sharing/numbers.h"

namespace tercet {

struct ChaChaKey {
  std::uint32_t words[8];
};

struct ChaChaBlock {
  std::uint32_t words[16];
};

/// One block of ChaCha20, with a 64-bit counter and a 64-bit nonce. The CPU device takes the same
/// keystream from OpenSSL.
TERCET_INLINE ChaChaBlock chacha20(const ChaChaKey& key, Word nonce, Word counter) {
  ChaChaBlock start = {{0x61707865, 0x3320646e, 0x79622d32, 0x6b206574}};
  TERCET_UNROLL
  for (int i = 0; i < 8; ++i) start.words[4 + i] = key.words[i];
  TERCET_UNROLL
  for (int i = 0; i < 2; ++i) {
    start.words[12 + i] = static_cast<std::uint32_t>(counter >> (32 * i));
    start.words[14 + i] = static_cast<std::uint32_t>(nonce >> (32 * i));
  }

  ChaChaBlock block = start;
  const auto mix = [&x = block.words](int sum, int addend, int target, int turn) {
    x[sum] += x[addend];
    x[target] ^= x[sum];
    x[target] = x[target] << turn | x[target] >> (32 - turn);
  };
  const auto quarter_round = [&](int a, int b, int c, int d) {
    mix(a, b, d, 16);
    mix(c, d, b, 12);
    mix(a, b, d, 8);
    mix(c, d, b, 7);
  };
  for (int pair = 0; pair < 10; ++pair) {
    quarter_round(0, 4, 8, 12);
    quarter_round(1, 5, 9, 13);
    quarter_round(2, 6, 10, 14);
    quarter_round(3, 7, 11, 15);
    quarter_round(0, 5, 10, 15);
    quarter_round(1, 6, 11, 12);
    quarter_round(2, 7, 8, 13);
    quarter_round(3, 4, 9, 14);
  }
  TERCET_UNROLL
  for (int i = 0; i < 16; ++i) block.words[i] += start.words[i];
  return block;
}

}  // namespace tercet
