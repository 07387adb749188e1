#pragma once

// How an audit tells that a keystream is a message's pad.

#include <algorithm>
#include <functional>
#include <vector>

#include "core/portable.h"

namespace tercet::test {

using Message = std::vector<std::byte>;

/// All but the zeros that fill the last byte.
inline bool every_bit_flipped(const Message& original, const Message& flipped) {
  const auto last = std::to_integer<unsigned>(flipped.back());
  return std::all_of(flipped.begin(), flipped.end() - 1,
                     [](std::byte bits) { return bits == std::byte{0xFF}; }) &&
         last != 0 && (last & (last + 1)) == 0 && (original.back() & ~flipped.back()) == std::byte{0};
}

/// Whether no bit of a message is a copy or the opposite of another over 64 draws of its pad. Two fields
/// under one pad would have such a pair, since all else that they depend on stays fixed.
inline bool bits_move_apart(const std::function<Message(int trial)>& draw) {
  std::vector<Word> histories;
  for (int trial = 0; trial < 64; ++trial) {
    const Message message = draw(trial);
    histories.resize(8 * message.size());
    for (std::size_t i = 0; i < histories.size(); ++i) {
      histories[i] |= bit_at(std::to_integer<Word>(message[i / 8]), static_cast<int>(i % 8)) << trial;
    }
  }
  std::erase(histories, 0);  // The zeros that fill the last byte.
  for (Word& history : histories) history = std::min(history, ~history);
  std::sort(histories.begin(), histories.end());
  return std::adjacent_find(histories.begin(), histories.end()) == histories.end();
}

}  // namespace tercet::test
