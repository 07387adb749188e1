#include "models/checkpoint/safetensors.h"

#include <fcntl.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <map>

#include "core/error.h"
#include "models/checked_json.h"
#include "models/checkpoint/checkpoint_files.h"
#include "models/checkpoint/open_file.h"
#include "models/checkpoint/stored_floats.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;

static_assert(std::endian::native == std::endian::little, "tensors are read in place");

constexpr std::uint64_t length_bytes = 8;
constexpr std::uint64_t max_header_bytes = 100'000'000;  // The format's own limit.
constexpr std::uint64_t max_file_bytes = std::numeric_limits<std::int64_t>::max();

struct StoredTensor {
  std::shared_ptr<const OpenFile> file;
  std::string type;
  std::vector<std::size_t> shape;
  std::uint64_t count = 1;
  std::uint64_t begin = 0;  ///< From the start of the file.
  std::uint64_t end = 0;
};

using Tensors = std::map<std::string, StoredTensor>;

/// 0 for a type that read() refuses.
std::uint64_t value_bytes(const std::string& type) {
  if (type == "F16" || type == "BF16") return 2;
  if (type == "F32") return 4;
  return type == "F64" ? 8 : 0;
}

template <class... Parts>
[[noreturn]] void malformed(const OpenFile& file, const Parts&... parts) {
  fail(ErrorKind::bad_input, file.path().string(), " is not a valid safetensors file: ", parts...,
       ". Download or save it again.");
}

void require_size(const OpenFile& file, std::uint64_t expected, const char* qualifier) {
  if (file.size() < expected) {
    fail(ErrorKind::bad_input, file.path().string(), " is cut off: expected ", qualifier, expected,
         " bytes, found ", file.size(), ". Delete it and download it again.");
  }
}

std::string read_header(const OpenFile& file) {
  std::string start(std::min<std::uint64_t>(file.size(), 64), '\0');
  file.read_at(0, std::as_writable_bytes(std::span(start)));
  refuse_lfs_pointer(file.path(), start);
  require_size(file, length_bytes, "at least ");

  std::uint64_t length = 0;
  file.read_at(0, std::as_writable_bytes(std::span(&length, 1)));
  if (length > max_header_bytes) malformed(file, "it claims a header of ", length, " bytes");
  require_size(file, length_bytes + length, "at least ");
  std::string header(length, '\0');
  file.read_at(length_bytes, std::as_writable_bytes(std::span(header)));
  return header;
}

StoredTensor parse_tensor(const std::shared_ptr<const OpenFile>& file, std::uint64_t data_start,
                          const std::string& name, const nlohmann::json& entry) {
  const auto sizes = [&](const char* key) {
    const nlohmann::json& list = entry.at(key);
    if (!list.is_array() || !std::ranges::all_of(list, &nlohmann::json::is_number_unsigned)) {
      malformed(*file, "\"", key, "\" of tensor ", name, " is not a list of sizes");
    }
    return list.get<std::vector<std::size_t>>();
  };
  StoredTensor tensor{.file = file, .type = entry.at("dtype").get<std::string>(), .shape = sizes("shape")};
  for (const std::size_t size : tensor.shape) {
    if (__builtin_mul_overflow(tensor.count, size, &tensor.count)) {
      malformed(*file, "the shape of tensor ", name, " is too large");
    }
  }
  const std::vector<std::size_t> offsets = sizes("data_offsets");
  if (offsets.size() != 2 || offsets[0] > offsets[1] || offsets[1] > max_file_bytes - data_start) {
    malformed(*file, "tensor ", name, " has impossible offsets");
  }
  tensor.begin = data_start + offsets[0];
  tensor.end = data_start + offsets[1];
  const std::uint64_t bytes = tensor.end - tensor.begin;
  const std::uint64_t each = value_bytes(tensor.type);
  if (each != 0 && (bytes % each != 0 || bytes / each != tensor.count)) {
    malformed(*file, "tensor ", name, " has ", bytes, " bytes for ", tensor.count, " ", tensor.type,
              " values");
  }
  return tensor;
}

/// Without overlaps, a small file cannot stand for a huge model.
void check_layout(const OpenFile& file, const Tensors& tensors) {
  std::vector<std::pair<std::uint64_t, std::uint64_t>> ranges;
  for (const auto& [name, tensor] : tensors) ranges.emplace_back(tensor.begin, tensor.end);
  std::ranges::sort(ranges);
  std::uint64_t reached = 0;
  for (const auto& [begin, end] : ranges) {
    if (begin < reached) malformed(file, "two tensors overlap at byte ", begin);
    reached = end;
  }
  require_size(file, reached, "");
}

Tensors list_tensors(const fs::path& path) {
  const auto file = std::make_shared<const OpenFile>(path, O_RDONLY | O_NONBLOCK);
  const std::string header = read_header(*file);
  const std::string place = "the header of " + path.string();
  const nlohmann::json entries = parse_checked_json(header, place);
  if (!entries.is_object()) malformed(*file, "its header is not a JSON object");
  Tensors tensors;
  reading_json(place, [&] {
    for (const auto& [name, entry] : entries.items()) {
      if (name != "__metadata__")
        tensors[name] = parse_tensor(file, length_bytes + header.size(), name, entry);
    }
  });
  check_layout(*file, tensors);
  return tensors;
}

Tensors list_sharded_tensors(const fs::path& folder) {
  std::map<std::string, Tensors> shards;
  Tensors tensors;
  for (const auto& [name, shard] : read_weights_index(folder)) {
    if (!shards.contains(shard)) {
      if (std::error_code ignored; !fs::exists(folder / shard, ignored)) {
        fail(ErrorKind::bad_input, folder.string(), " lacks the shard ", shard, ", which ",
             weights_index_file, " names. Download it again.");
      }
      shards[shard] = list_tensors(folder / shard);
    }
    if (!tensors.insert(shards[shard].extract(name)).inserted) {
      fail(ErrorKind::bad_input, (folder / shard).string(), " lacks the tensor ", name, ", which ",
           weights_index_file, " places there. Download both again.");
    }
  }
  return tensors;
}

template <class Stored, class Convert>
void read_converted(const StoredTensor& tensor, std::span<float> values, Convert convert) {
  std::vector<Stored> block(std::min<std::size_t>(values.size(), 1 << 15));
  for (std::size_t done = 0; done < values.size(); done += block.size()) {
    const auto part = std::span(block).first(std::min(block.size(), values.size() - done));
    tensor.file->read_at(tensor.begin + done * sizeof(Stored), std::as_writable_bytes(part));
    std::ranges::transform(part, &values[done], convert);
  }
}

}  // namespace

struct Safetensors::State {
  fs::path folder;
  Tensors tensors;

  [[nodiscard]] const StoredTensor& find(const std::string& name) const {
    const auto found = tensors.find(name);
    if (found == tensors.end()) fail(ErrorKind::bad_input, folder.string(), " has no tensor ", name);
    return found->second;
  }
};

Safetensors::Safetensors(const fs::path& folder) : state_(std::make_unique<State>()) {
  const auto has = [&](const char* name) {
    std::error_code ignored;
    return fs::exists(fs::symlink_status(folder / name, ignored));
  };
  state_->folder = folder;
  if (has(weights_file)) {
    state_->tensors = list_tensors(folder / weights_file);
  } else if (has(weights_index_file)) {
    state_->tensors = list_sharded_tensors(folder);
  } else if (has("pytorch_model.bin") || has("pytorch_model.bin.index.json")) {
    refuse_pickled_weights(folder);
  } else {
    fail(ErrorKind::bad_input, folder.string(), " has no weights: neither ", weights_file, " nor ",
         weights_index_file, " is there. Give the folder that save_pretrained() wrote.");
  }
}

Safetensors::~Safetensors() = default;

std::vector<std::string> Safetensors::names() const {
  std::vector<std::string> names;
  names.reserve(state_->tensors.size());
  for (const auto& [name, tensor] : state_->tensors) names.push_back(name);
  return names;
}

std::vector<std::size_t> Safetensors::shape(const std::string& name) const {
  return state_->find(name).shape;
}

std::vector<float> Safetensors::read(const std::string& name) const {
  const StoredTensor& tensor = state_->find(name);
  if (value_bytes(tensor.type) == 0) {
    fail(ErrorKind::bad_input, tensor.file->path().string(), ": tensor ", name, " has the type ", tensor.type,
         ". Use a checkpoint with F32, F16, BF16 or F64 weights.");
  }
  std::vector<float> values(tensor.count);
  if (tensor.type == "F32") {
    tensor.file->read_at(tensor.begin, std::as_writable_bytes(std::span(values)));
  } else if (tensor.type == "F16") {
    read_converted<std::uint16_t>(tensor, values, [](std::uint16_t bits) { return from_half(bits); });
  } else if (tensor.type == "BF16") {
    read_converted<std::uint16_t>(tensor, values, [](std::uint16_t bits) { return from_bfloat(bits); });
  } else {
    read_converted<double>(tensor, values, [](double value) { return static_cast<float>(value); });
  }
  if (!all_finite(values)) {
    fail(ErrorKind::bad_input, tensor.file->path().string(), ": tensor ", name,
         " holds NaN or infinity. The file is damaged, or training diverged. Download or save it again.");
  }
  return values;
}

}  // namespace tercet
