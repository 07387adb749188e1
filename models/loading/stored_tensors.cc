#include "models/loading/stored_tensors.h"

#include <mutex>
#include <string_view>

#include "core/error.h"
#include "core/text.h"
#include "models/checkpoint/safetensors.h"
#include "models/gguf/gguf.h"
#include "models/loading/checkpoint_config.h"

namespace tercet {
namespace {

std::string describe(const std::vector<std::size_t>& shape) {
  return "[" + comma_list(shape) + "]";
}

}  // namespace

struct StoredTensors::Reader {
  template <class File>
  Reader(const std::filesystem::path& path, const std::shared_ptr<const File>& file)
      : place(path.string()),
        shape([file](const std::string& name) { return file->shape(name); }),
        read_anew([file](const std::string& name) { return file->read(name); }) {}

  /// A tensor is read once to prove the plan and again to be shared, and the proof must be of what is shared.
  std::vector<float> read(const std::string& name) {
    std::vector<float> values = read_anew(name);
    const std::size_t hash = std::hash<std::string_view>()(
        {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)});
    const std::lock_guard lock(mutex);
    if (first_hashes.emplace(name, hash).first->second != hash) {
      fail(ErrorKind::bad_input, "the tensor ", name, " in ", place_of(name),
           " changed while it was in use. Try again once the checkpoint has been written.");
    }
    return values;
  }

  std::string place;
  std::function<std::string(const std::string&)> place_of = [this](const std::string&) { return place; };
  std::function<std::vector<std::size_t>(const std::string&)> shape;
  std::function<std::vector<float>(const std::string&)> read_anew;
  std::mutex mutex;
  std::map<std::string, std::size_t> first_hashes;
};

StoredTensors::StoredTensors(const std::filesystem::path& folder, const std::string& prefix)
    : is_gguf_(false) {
  const auto file = std::make_shared<const Safetensors>(folder);
  reader_ = std::make_shared<Reader>(folder, file);
  for (const std::string& stored : file->names()) {
    std::string name = stored.starts_with(prefix) ? stored.substr(prefix.size()) : stored;
    if (name.ends_with(".gamma")) name = name.substr(0, name.size() - 5) + "weight";
    if (name.ends_with(".beta")) name = name.substr(0, name.size() - 4) + "bias";
    stored_names_[name] = stored;
  }
}

StoredTensors::StoredTensors(const std::shared_ptr<const Gguf>& file)
    : is_gguf_(true), reader_(std::make_shared<Reader>(file->path(), file)), used_{kRotationDivisors} {
  reader_->place_of = [file](const std::string& name) { return file->path_of(name).string(); };
  for (const std::string& name : file->names()) stored_names_[name] = name;
}

WeightSource StoredTensors::find(const std::string& name, const std::vector<std::size_t>& shape) {
  const char* settings = is_gguf_ ? "header" : "config.json";
  const auto found = stored_names_.find(name);
  if (found == stored_names_.end()) {
    fail(ErrorKind::bad_input, "the checkpoint in ", reader_->place, " has no tensor ", name, ", which its ",
         settings, " calls for");
  }
  if (const auto stored = reader_->shape(found->second); stored != shape) {
    fail(ErrorKind::bad_input, "the tensor ", found->second, " in ", reader_->place_of(found->second),
         " has shape ", describe(stored), ", but ", is_gguf_ ? "its " : "", settings, " implies ",
         describe(shape));
  }
  used_.insert(name);
  return [reader = reader_, stored = found->second, shape] {
    return Weight{shape.size() == 2 ? shape.front() : 1, shape.back(), reader->read(stored)};
  };
}

Affine StoredTensors::linear(const std::string& name, std::size_t outputs, std::size_t inputs, bool bias) {
  return {find(name + ".weight", {outputs, inputs}), bias ? find(name + ".bias", {outputs}) : nullptr,
          outputs};
}

Affine StoredTensors::norm(const std::string& name, std::size_t width, bool bias) {
  return {find(name + ".weight", {width}), bias ? find(name + ".bias", {width}) : nullptr, width};
}

void StoredTensors::refuse_unused() const {
  for (const auto& [name, stored] : stored_names_) {
    if (used_.contains(name)) continue;
    fail(ErrorKind::bad_input, "cannot use ", reader_->place_of(stored),
         ": its header describes a model with no place for the tensor ", stored,
         ". The file is damaged, or of a variant that is not supported.");
  }
}

}  // namespace tercet
