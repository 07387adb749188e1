#include "models/gguf/gguf.h"

#include <fcntl.h>

#include <algorithm>
#include <iomanip>
#include <list>

#include "core/error.h"
#include "core/text.h"
#include "models/checkpoint/stored_floats.h"
#include "models/gguf/cursor.h"
#include "models/gguf/file_names.h"
#include "models/gguf/header.h"

namespace tercet {

namespace fs = std::filesystem;

namespace {

struct Part {
  explicit Part(const fs::path& path)
      : place(path), file(path, O_RDONLY | O_NONBLOCK), header(gguf::read_header(file)) {}
  Part(const fs::path& path, const std::string& name, std::uint64_t size)
      : place(name), file(path, O_RDONLY), header(gguf::read_header(file, name, size)) {}

  fs::path place;
  OpenFile file;
  gguf::Header header;
};

template <class... Words>
[[noreturn]] void refuse_part(const Part& part, const Part& other, const Words&... words) {
  fail(ErrorKind::bad_input, part.place.string(), " does not belong with ", other.place.filename().string(),
       ": ", words..., ". Download all the parts again, from one place.");
}

/// All the parts of the split model of which `given` is one. They are found by their names.
std::list<Part> open_parts(const Part& given) {
  const std::vector<std::string> names = gguf::part_names(given.place);
  const std::int64_t count = given.header.split.parts;
  if (std::ssize(names) != count) {
    fail(ErrorKind::bad_input, given.place.string(), " is one of ", count,
         " parts of a split model, but its name does not say so. Keep the parts in one folder, under the "
         "names that they came with, such as NAME-00001-of-",
         std::setfill('0'), std::setw(5), count, ".gguf.");
  }
  std::list<Part> parts;
  for (const std::string& name : names) {
    const std::int64_t index = std::ssize(parts);
    if (std::error_code ignored; !fs::exists(name, ignored)) {
      fail(ErrorKind::bad_input, name, " is missing. It is part ", index + 1, " of the ", count,
           " of a split model. Download it into that folder.");
    }
    const gguf::Split& split = parts.emplace_back(name).header.split;
    if (split.parts <= 1) refuse_part(parts.back(), given, "it is no part of a split model");
    if (split.index != index || split.parts != count) {
      fail(ErrorKind::bad_input, name, " is in truth part ", static_cast<std::uint64_t>(split.index) + 1,
           " of ", split.parts, ". Download all the parts again, from one place, and keep their names.");
    }
    if (const std::int64_t tensors = parts.front().header.split.tensors; split.tensors != tensors)
      refuse_part(parts.back(), parts.front(), "its model has ", split.tensors, " tensors, not ", tensors);
  }
  return parts;
}

}  // namespace

struct Gguf::State {
  void find_holders() {
    for (const Part& part : parts) {
      for (const auto& [name, tensor] : part.header.tensors) {
        if (const auto [first, is_new] = holders.emplace(name, &part); !is_new)
          refuse_part(part, *first->second, "both have the tensor ", gguf::printable(name));
      }
    }
  }

  [[nodiscard]] const Part& holder(const std::string& name) const {
    const auto found = holders.find(name);
    if (found == holders.end())
      fail(ErrorKind::bad_input, parts.front().place.string(), " has no tensor ", name);
    return *found->second;
  }

  std::list<Part> parts;  ///< The first has the settings.
  std::map<std::string, const Part*> holders;
};

Gguf::Gguf(const fs::path& file) : state_(std::make_unique<State>()) {
  std::list<Part>& parts = state_->parts;
  if (parts.emplace_back(file).header.split.parts > 1) parts = open_parts(parts.front());
  state_->find_holders();
  if (const std::int64_t tensors = parts.front().header.split.tensors;
      parts.size() > 1 && std::ssize(state_->holders) != tensors) {
    fail(ErrorKind::bad_input, path().string(), " is the first part of a model of ", tensors,
         " tensors, but the parts hold ",
         comma_list(parts,
                    [](const Part& part) {
                      return concat(part.header.tensors.size(), " (", part.place.filename().string(), ")");
                    }),
         ". They come from different splits. Download them all again, from one place.");
  }
}

Gguf::Gguf(std::unique_ptr<State> state) : state_(std::move(state)) {}

std::unique_ptr<const Gguf> Gguf::peek(const fs::path& start, const std::string& name,
                                       std::uint64_t size) try {
  auto state = std::make_unique<State>();
  state->parts.emplace_back(start, name, size);
  return std::unique_ptr<const Gguf>(new Gguf(std::move(state)));
} catch (const gguf::NotYetThere&) {
  return nullptr;
}

Gguf::~Gguf() = default;

const fs::path& Gguf::path() const {
  return state_->parts.front().place;
}

const fs::path& Gguf::path_of(const std::string& name) const {
  return state_->holder(name).place;
}

const std::map<std::string, Gguf::Setting>& Gguf::settings() const {
  return state_->parts.front().header.settings;
}

void Gguf::refuse_type(const std::string& key) const {
  fail(ErrorKind::bad_input, path().string(), ": the setting ", key,
       " has the wrong type. Download or convert the model again.");
}

std::vector<std::string> Gguf::names() const {
  std::vector<std::string> names;
  names.reserve(state_->holders.size());
  for (const auto& entry : state_->holders) names.push_back(entry.first);
  return names;
}

std::vector<std::size_t> Gguf::shape(const std::string& name) const {
  return state_->holder(name).header.tensors.at(name).shape;
}

std::vector<float> Gguf::read(const std::string& name) const {
  const Part& part = state_->holder(name);
  const gguf::StoredTensor& tensor = part.header.tensors.at(name);
  const gguf::TensorType& type = *tensor.type;
  const std::size_t blocks_at_once = (1 << 16) / type.block_values;
  std::vector<float> values(tensor.blocks * type.block_values);
  std::vector<std::uint8_t> stored;
  for (std::size_t done = 0; done < tensor.blocks; done += blocks_at_once) {
    const std::size_t blocks = std::min<std::size_t>(blocks_at_once, tensor.blocks - done);
    stored.resize(blocks * type.block_bytes);
    part.file.read_at(part.header.data_start + tensor.offset + done * type.block_bytes,
                      std::as_writable_bytes(std::span(stored)));
    type.dequantize(stored.data(), blocks, &values[done * type.block_values]);
  }
  if (!all_finite(values)) {
    fail(ErrorKind::bad_input, part.place.string(), ": tensor ", name,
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
