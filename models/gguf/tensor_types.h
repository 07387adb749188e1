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
  void (*dequantize)(const std::uint8_t* block, float* values) = nullptr;  ///< One block.
};

/// Null for a type that Tercet cannot decode.
const TensorType* find_tensor_type(std::uint32_t id);

/// For messages: a phrase for a type that cannot be decoded, and the list of those that can.
std::string describe_tensor_type(std::uint32_t id);
std::string supported_tensor_types();

}  // namespace tercet::gguf
