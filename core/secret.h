#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace tercet {

/// Fills `bytes` from the operating system's generator.
void random_bytes(std::span<std::byte> bytes);

/// A 256-bit secret that wipes itself.
class Key {
 public:
  static constexpr std::size_t kBytes = 32;

  static Key random();
  explicit Key(std::span<const std::byte, kBytes> bytes);
  Key(const Key&) = default;
  Key& operator=(const Key&) = default;
  ~Key();

  [[nodiscard]] std::span<const std::byte, kBytes> expose_secret() const { return bytes_; }

 private:
  Key() = default;

  std::array<std::byte, kBytes> bytes_{};
};

/// Writes the ChaCha20 keystream of `key` with nonce `stream`, from the 64-byte block `first_block` on.
void fill_keystream(const Key& key, std::uint64_t stream, std::uint64_t first_block,
                    std::span<std::uint64_t> words);

}  // namespace tercet
