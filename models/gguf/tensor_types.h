#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace tercet::gguf {

/// A way to store weights, in blocks of a fixed size.
struct TensorType {
  std::uint32_t id = 0;
  const char* name = nullptr;
  std::size_t block_values = 0;
  std::size_t block_bytes = 0;
  void (*dequantize)(const std::uint8_t* stored, std::size_t blocks, float* values) = nullptr;
};

/// Null for a type that Tercet cannot decode.
const TensorType* find_tensor_type(std::uint32_t id);

/// For a message: which type that is, and what to use in its place.
std::string why_unsupported(std::uint32_t id);

}  // namespace tercet::gguf
