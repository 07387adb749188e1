// The parts in which a model's card and tensors travel and are stored.

#include <algorithm>

#include "api/wire.h"
#include "core/error.h"
#include "protocols/public_matrix.h"

namespace tercet {
namespace {

constexpr std::size_t kPartBytes = 1 << 20;

/// A tensor's `size` is only what a card claims, so its memory grows sixteenfold as its words arrive.
std::size_t next_size(std::size_t filled, std::size_t size) {
  while (size / 16 > std::max(filled, kPartBytes / sizeof(Word))) size /= 16;
  return size;
}

[[noreturn]] void wrong_number_of_words(const std::string& tensor) {
  fail(ErrorKind::bad_input, "tensor ", tensor, " has the wrong number of words");
}

}  // namespace

void write_tensor(const TensorShare& tensor, const PartSink& sink) {
  v1::ModelPart part;
  v1::TensorHeader& header = *part.mutable_tensor();
  header.set_name(tensor.name);
  header.set_rows(tensor.rows);
  header.set_columns(tensor.columns);
  if (tensor.clear) {
    sink(part);
    return write_words(*tensor.clear, sink);
  }
  for (const Component& component : tensor.share) header.add_seeds(seed_bytes(component));
  sink(part);

  for (const Component& component : tensor.share) write_words(component.words, sink);
}

void write_words(std::span<const std::uint64_t> words, const PartSink& sink) {
  v1::ModelPart part;
  const std::span bytes = std::as_bytes(words);
  for (std::size_t offset = 0; offset < bytes.size(); offset += kPartBytes) {
    part.mutable_words()->assign(reinterpret_cast<const char*>(&bytes[offset]),
                                 std::min(kPartBytes, bytes.size() - offset));
    sink(part);
  }
}

std::string read_card_json(const v1::ModelHeader& header, const PartSource& source) {
  v1::ModelPart part;
  source(part);
  if (!part.has_card() || card_digest(part.card()) != header.card_digest()) {
    fail(ErrorKind::bad_input, "the card of model \"", header.name(), "\" does not match its digest");
  }
  return std::move(*part.mutable_card());
}

TensorReader::TensorReader(std::vector<TensorInfo> expected, PartSource source)
    : expected_(std::move(expected)), source_(std::move(source)) {}

std::optional<TensorShare> TensorReader::next() {
  const auto is_over = [&] { return part_.has_end() || !part_.next_scheme().empty(); };
  if (is_over()) return std::nullopt;
  source_(part_);
  if (next_ == expected_.size()) {
    if (part_.has_seal()) {
      seal_ = read_seal(part_.seal());
      source_(part_);
      if (!part_.has_end()) fail(ErrorKind::bad_input, "the model goes on after its seal");
    }
    if (!is_over()) fail(ErrorKind::bad_input, "the model has more tensors than its card describes");
    return std::nullopt;
  }

  const TensorInfo& info = expected_[next_++];
  const v1::TensorHeader header = part_.tensor();
  if (header.name() != info.name || header.rows() != info.rows || header.columns() != info.columns ||
      header.seeds_size() != (info.digest.empty() ? 2 : 0)) {
    fail(ErrorKind::bad_input, "the model's card calls for tensor ", info.name, " of ", info.rows, " by ",
         info.columns, " next, but something else came");
  }
  TensorShare tensor = {info.name, info.rows, info.columns};
  if (!info.digest.empty()) {
    tensor.clear = std::make_shared<const std::vector<Word>>(
        read_words(public_words(info.rows, info.columns, info.use), info.name));
    check_public(tensor, info.use, info.digest);
  }
  for (int index = 0; index < header.seeds_size(); ++index) {
    Component& component = tensor.share.at(index);
    component.seed = read_seed(header.seeds(index));
    if (!component.seed) component.words = read_words(info.rows * info.columns, info.name);
  }
  return tensor;
}

std::vector<Word> TensorReader::read_words(std::size_t count, const std::string& tensor) {
  std::vector<Word> words;
  while (words.size() < count) {
    const std::size_t filled = words.size();
    words.resize(next_size(filled, count));
    read_words(std::as_writable_bytes(std::span(words).subspan(filled)), tensor);
  }
  if (!part_.words().empty()) wrong_number_of_words(tensor);
  return words;
}

/// What it does not take of a part stays in `part_`.
void TensorReader::read_words(std::span<std::byte> words, const std::string& tensor) {
  while (!words.empty()) {
    if (part_.words().empty()) source_(part_);
    const std::size_t taken = part_.words().copy(reinterpret_cast<char*>(words.data()), words.size());
    if (taken == 0) wrong_number_of_words(tensor);
    part_.mutable_words()->erase(0, taken);
    words = words.subspan(taken);
  }
}

}  // namespace tercet
