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

}  // namespace

void Splitter::hide(std::span<std::uint64_t> words) {
  constexpr std::size_t kBlockWords = 8;
  std::array<std::uint64_t, 512 * kBlockWords> stream{};
  while (!words.empty()) {
    const std::size_t skipped = done_ % kBlockWords;
    const std::size_t count = std::min(stream.size() - skipped, words.size());
    for (const Key& seed : seeds_) {
      fill_keystream(seed, 0, done_ / kBlockWords, std::span(stream).first(skipped + count));
      for (std::size_t i = 0; i < count; ++i) words[i] -= stream[skipped + i];
    }
    done_ += count;
    words = words.subspan(count);
  }
}

std::array<ReplicatedShare, 3> Splitter::shares(std::vector<std::uint64_t> hidden) const {
  const Component c0{.seed = seeds_[0]};
  const Component c2{.seed = seeds_[1]};
  std::array<ReplicatedShare, 3> shares = {{{c0, Component{}}, {Component{}, c2}, {c2, c0}}};
  shares[0][1].words = hidden;
  shares[1][0].words = std::move(hidden);
  return shares;
}

std::array<ReplicatedShare, 3> share_replicated(std::vector<std::uint64_t> secret) {
  Splitter splitter;
  splitter.hide(secret);
  return splitter.shares(std::move(secret));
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
