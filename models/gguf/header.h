#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "models/checkpoint/open_file.h"
#include "models/gguf/gguf.h"
#include "models/gguf/tensor_types.h"

namespace tercet::gguf {

struct StoredTensor {
  const TensorType* type = nullptr;
  std::vector<std::size_t> shape;  ///< In PyTorch's order.
  std::uint64_t blocks = 0;
  std::uint64_t offset = 0;  ///< From the start of the data.
};

/// What a part of a split model says of the whole.
struct Split {
  std::int64_t index = 0;  ///< From 0.
  std::int64_t parts = 1;  ///< 0 in a file that was merged.
  std::int64_t tensors = 0;
};

struct Header {
  Split split;
  std::map<std::string, Gguf::Setting> settings;
  std::map<std::string, StoredTensor> tensors;
  std::uint64_t data_start = 0;
};

/// Throws bad_input unless the header is sound, and its tensors fill the rest of the file exactly.
Header read_header(const OpenFile& file);

/// The same for a file that will have `size` bytes. Throws NotYetThere if the header is still arriving.
Header read_header(const OpenFile& file, const std::string& place, std::uint64_t size);

/// The first few bytes, or all of a shorter file.
std::string first_bytes(const OpenFile& file);

}  // namespace tercet::gguf
