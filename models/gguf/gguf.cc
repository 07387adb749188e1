#include "models/gguf/gguf.h"

#include <fcntl.h>

#include <algorithm>

#include "core/error.h"
#include "models/checkpoint/stored_floats.h"
#include "models/gguf/header.h"

namespace tercet {

namespace fs = std::filesystem;

struct Gguf::State {
  explicit State(const fs::path& path) : file(path, O_RDONLY | O_NONBLOCK), header(gguf::read_header(file)) {}

  [[nodiscard]] const gguf::StoredTensor& tensor(const std::string& name) const {
    const auto found = header.tensors.find(name);
    if (found == header.tensors.end())
      fail(ErrorKind::bad_input, file.path().string(), " has no tensor ", name);
    return found->second;
  }

  OpenFile file;
  gguf::Header header;
};

Gguf::Gguf(const fs::path& file) : state_(std::make_unique<State>(file)) {}

Gguf::~Gguf() = default;

const fs::path& Gguf::path() const {
  return state_->file.path();
}

const std::map<std::string, Gguf::Setting>& Gguf::settings() const {
  return state_->header.settings;
}

void Gguf::refuse_type(const std::string& key) const {
  fail(ErrorKind::bad_input, path().string(), ": the setting ", key,
       " has the wrong type. Download or convert the model again.");
}

std::vector<std::string> Gguf::names() const {
  std::vector<std::string> names;
  names.reserve(state_->header.tensors.size());
  for (const auto& entry : state_->header.tensors) names.push_back(entry.first);
  return names;
}

std::vector<std::size_t> Gguf::shape(const std::string& name) const {
  return state_->tensor(name).shape;
}

std::vector<float> Gguf::read(const std::string& name) const {
  const gguf::StoredTensor& tensor = state_->tensor(name);
  const gguf::TensorType& type = *tensor.type;
  const std::size_t blocks_at_once = (1 << 16) / type.block_values;
  std::vector<float> values(tensor.blocks * type.block_values);
  std::vector<std::uint8_t> stored;
  for (std::size_t done = 0; done < tensor.blocks; done += blocks_at_once) {
    const std::size_t blocks = std::min<std::size_t>(blocks_at_once, tensor.blocks - done);
    stored.resize(blocks * type.block_bytes);
    state_->file.read_at(state_->header.data_start + tensor.offset + done * type.block_bytes,
                         std::as_writable_bytes(std::span(stored)));
    for (std::size_t block = 0; block < blocks; ++block) {
      type.dequantize(&stored[block * type.block_bytes], &values[(done + block) * type.block_values]);
    }
  }
  if (!all_finite(values)) {
    fail(ErrorKind::bad_input, path().string(), ": tensor ", name,
         " holds NaN or infinity. The file is damaged: download or convert it again.");
  }
  return values;
}

bool is_gguf(const fs::path& checkpoint) {
  std::error_code ignored;
  if (fs::is_directory(checkpoint, ignored)) return false;
  if (checkpoint.extension() == ".gguf") return true;
  // Some tools store models under their hashes.
  return fs::is_regular_file(checkpoint, ignored) &&
         gguf::first_bytes(OpenFile(checkpoint, O_RDONLY)).starts_with("GGUF");
}

}  // namespace tercet
