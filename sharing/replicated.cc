#include "sharing/replicated.h"

#include <algorithm>

#include "core/error.h"
#include "core/mersenne.h"

namespace tercet {
namespace {

const std::vector<Word>& words_of(const Component& component, std::size_t size, Modulus modulus) {
  if (component.words.size() != size) {
    fail(ErrorKind::bad_input, "a share holds ", component.words.size(), " words where ", size,
         " were expected");
  }
  if (modulus == Modulus::mersenne &&
      std::ranges::any_of(component.words, [](Word word) { return word >= mersenne::kPrime; })) {
    fail(ErrorKind::bad_input, "a share of the scheme ", kMersenneScheme,
         " holds a word that is not below the prime. Share the model again.");
  }
  return component.words;
}

/// Calls `combine(word, element)` for each of `words`, with a seed's elements from `first` on.
void with_elements(const Key& seed, Modulus modulus, std::size_t first, std::span<Word> words, auto combine) {
  constexpr std::size_t kBlockWords = 8;
  const std::size_t width = modulus == Modulus::ring ? 1 : 2;
  std::array<Word, 512 * kBlockWords> stream{};
  while (!words.empty()) {
    const std::size_t skipped = first * width % kBlockWords;
    const std::size_t count = std::min((stream.size() - skipped) / width, words.size());
    fill_keystream(seed, 0, first * width / kBlockWords, std::span(stream).first(skipped + count * width));
    const Word* drawn = &stream[skipped];
    for (std::size_t i = 0; i < count; ++i) {
      combine(words[i], width == 1 ? drawn[i] : mersenne::reduce(drawn[2 * i], drawn[2 * i + 1]));
    }
    first += count;
    words = words.subspan(count);
  }
}

}  // namespace

void Splitter::hide(std::span<std::uint64_t> words) {
  const bool ring = modulus_ == Modulus::ring;
  if (!ring) std::ranges::transform(words, words.begin(), mersenne::from_signed);
  for (const Key& seed : seeds_) {
    with_elements(seed, modulus_, done_, words,
                  [ring](Word& word, Word pad) { word = ring ? word - pad : mersenne::subtract(word, pad); });
  }
  done_ += words.size();
}

std::array<ReplicatedShare, 3> Splitter::shares(std::vector<std::uint64_t> hidden) const {
  const Component c0{.seed = seeds_[0]};
  const Component c2{.seed = seeds_[1]};
  std::array<ReplicatedShare, 3> shares = {{{c0, Component{}}, {Component{}, c2}, {c2, c0}}};
  shares[0][1].words = hidden;
  shares[1][0].words = std::move(hidden);
  return shares;
}

std::array<ReplicatedShare, 3> share_replicated(std::vector<std::uint64_t> secret, Modulus modulus) {
  Splitter splitter(modulus);
  splitter.hide(secret);
  return splitter.shares(std::move(secret));
}

std::vector<std::uint64_t> expand(const Component& component, std::size_t size, Modulus modulus) {
  if (!component.seed) return words_of(component, size, modulus);
  std::vector<Word> words(size);
  with_elements(*component.seed, modulus, 0, words, [](Word& word, Word element) { word = element; });
  return words;
}

std::array<Buffer, 2> expand(Device& device, const ReplicatedShare& share, std::size_t size,
                             Modulus modulus) {
  const auto on_device = [&](const Component& component) {
    if (!component.seed) return device.upload_words(words_of(component, size, modulus));
    return modulus == Modulus::ring ? device.keystream(*component.seed, 0, size)
                                    : device.upload_words(expand(component, size, modulus));
  };
  return {on_device(share[0]), on_device(share[1])};
}

}  // namespace tercet
