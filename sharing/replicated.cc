#include "sharing/replicated.h"

#include <algorithm>

#include "core/error.h"

namespace tercet {
namespace {

const std::vector<std::uint64_t>& words_of(const Component& component, std::size_t size) {
  if (component.words.size() != size) {
    fail(ErrorKind::bad_input, "a share holds ", component.words.size(), " words where ", size,
         " were expected");
  }
  return component.words;
}

/// A piece at a time, since `words` may be a model's largest tensor.
void subtract_keystream(const Key& seed, std::span<std::uint64_t> words) {
  constexpr std::size_t kBlockWords = 8;
  std::array<std::uint64_t, 512 * kBlockWords> piece{};
  for (std::size_t first = 0; first < words.size(); first += piece.size()) {
    const std::size_t count = std::min(piece.size(), words.size() - first);
    fill_keystream(seed, 0, first / kBlockWords, std::span(piece).first(count));
    for (std::size_t i = 0; i < count; ++i) words[first + i] -= piece[i];
  }
}

}  // namespace

std::array<ReplicatedShare, 3> share_replicated(std::vector<std::uint64_t> secret) {
  const Component c0{.seed = Key::random()};
  const Component c2{.seed = Key::random()};
  subtract_keystream(*c0.seed, secret);
  subtract_keystream(*c2.seed, secret);
  std::array<ReplicatedShare, 3> shares = {{{c0, Component{}}, {Component{}, c2}, {c2, c0}}};
  shares[0][1].words = secret;
  shares[1][0].words = std::move(secret);
  return shares;
}

std::vector<std::uint64_t> expand(const Component& component, std::size_t size) {
  if (component.seed) {
    std::vector<std::uint64_t> words(size);
    fill_keystream(*component.seed, 0, 0, words);
    return words;
  }
  return words_of(component, size);
}

std::array<Buffer, 2> expand(Device& device, const ReplicatedShare& share, std::size_t size) {
  const auto on_device = [&](const Component& component) {
    return component.seed ? device.keystream(*component.seed, 0, size)
                          : device.upload_words(words_of(component, size));
  };
  return {on_device(share[0]), on_device(share[1])};
}

}  // namespace tercet
