#include "sharing/replicated.h"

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

std::array<ReplicatedShare, 3> share_replicated(std::span<const std::uint64_t> secret) {
  const Component c0{.seed = Key::random()};
  const Component c2{.seed = Key::random()};
  Component c1{.words = expand(c0, secret.size())};
  const std::vector<std::uint64_t> last = expand(c2, secret.size());
  for (std::size_t i = 0; i < secret.size(); ++i) c1.words[i] = secret[i] - c1.words[i] - last[i];
  std::array<ReplicatedShare, 3> shares = {{{c0, c1}, {Component{}, c2}, {c2, c0}}};
  shares[1][0] = std::move(c1);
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
