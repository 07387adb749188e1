#pragma once

#include <cstddef>
#include <cstring>
#include <memory>
#include <span>

namespace tercet {

/// Read-only host memory with shared ownership, so that a message can outlive the call that sent it
/// without being copied.
struct SharedBytes {
  std::shared_ptr<const std::byte> data;
  std::size_t size = 0;

  [[nodiscard]] std::span<const std::byte> view() const { return {data.get(), size}; }

  static SharedBytes copy_of(std::span<const std::byte> bytes) {
    const std::shared_ptr<std::byte[]> copy(new std::byte[bytes.size()]);
    if (!bytes.empty()) std::memcpy(copy.get(), bytes.data(), bytes.size());
    return {{copy, copy.get()}, bytes.size()};
  }
};

}  // namespace tercet
