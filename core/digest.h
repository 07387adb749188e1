#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "core/secret.h"

struct evp_md_ctx_st;

namespace tercet {

using Digest = std::array<std::byte, 32>;

/// SHA-256 of everything added.
class Sha256 {
 public:
  Sha256();

  Sha256& add(std::span<const std::byte> bytes);
  Sha256& add(std::string_view text) { return add(std::as_bytes(std::span(text))); }
  Digest finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

/// A key for one `purpose`, which says nothing of `key` or of any other made from it.
Key derive_key(std::string_view purpose, const Key& key);

/// Lower-case hexadecimal.
std::string to_hex(std::span<const std::byte> bytes);

}  // namespace tercet
