#include "models/gguf/header.h"

#include <algorithm>
#include <bit>
#include <tuple>
#include <type_traits>

#include "models/checkpoint/checkpoint_files.h"
#include "models/gguf/cursor.h"

namespace tercet::gguf {
namespace {

constexpr std::uint32_t max_dimensions = 4;
constexpr std::uint64_t max_tensor_values = std::uint64_t{1} << 48;
constexpr std::int64_t default_alignment = 32;

enum class ValueType : std::uint32_t { u8, i8, u16, i16, u32, i32, f32, boolean, text, list, u64, i64, f64 };

template <class Stored>
Gguf::Setting read_values(Cursor& cursor, bool list) {
  constexpr bool is_text = std::is_same_v<Stored, std::string>;
  using Number = std::conditional_t<std::is_integral_v<Stored>, std::int64_t, double>;
  using Value = std::conditional_t<is_text, std::string, Number>;
  const auto next = [&]() -> Value {
    if constexpr (is_text) {
      return cursor.text();
    } else {
      return cursor.number<Stored>();
    }
  };
  if (!list) return next();
  const std::size_t count = cursor.entries(is_text ? 8 : sizeof(Stored));
  std::vector<Value> values;
  // NOLINTNEXTLINE(performance-inefficient-vector-operation): the count is only what the file claims.
  for (std::size_t i = 0; i < count; ++i) values.push_back(next());
  return values;
}

Gguf::Setting read_setting(Cursor& cursor, const std::string& key) {
  auto type = cursor.number<ValueType>();
  const bool list = type == ValueType::list;
  if (list) type = cursor.number<ValueType>();
  switch (type) {
    case ValueType::boolean:
      if (!list) return cursor.number<std::uint8_t>() != 0;
      [[fallthrough]];
    case ValueType::u8:
      return read_values<std::uint8_t>(cursor, list);
    case ValueType::i8:
      return read_values<std::int8_t>(cursor, list);
    case ValueType::u16:
      return read_values<std::uint16_t>(cursor, list);
    case ValueType::i16:
      return read_values<std::int16_t>(cursor, list);
    case ValueType::u32:
      return read_values<std::uint32_t>(cursor, list);
    case ValueType::i32:
      return read_values<std::int32_t>(cursor, list);
    case ValueType::u64:
    case ValueType::i64:
      return read_values<std::int64_t>(cursor, list);
    case ValueType::f32:
      return read_values<float>(cursor, list);
    case ValueType::f64:
      return read_values<double>(cursor, list);
    case ValueType::text:
      return read_values<std::string>(cursor, list);
    case ValueType::list:
      cursor.malformed("the setting ", printable(key), " is a list of lists");
  }
  cursor.malformed("the setting ", printable(key), " has the unknown type ",
                   static_cast<std::uint32_t>(type));
}

void read_magic_and_version(const OpenFile& file, Cursor& cursor) {
  const std::string& place = cursor.place();
  const std::string start = first_bytes(file);
  refuse_lfs_pointer(place, start);
  if (!std::string_view("GGUF").starts_with(start.substr(0, 4))) {
    fail(ErrorKind::bad_input, place, " is not a GGUF file: it starts with \"", printable(start.substr(0, 4)),
         "\" instead of \"GGUF\". Download or convert it again.");
  }
  cursor.number<std::uint32_t>();
  const auto version = cursor.number<std::uint32_t>();
  if (version != 0 && (version & 0xffffffU) == 0) {
    fail(ErrorKind::bad_input, place,
         " is big-endian. Use the model's little-endian file, or convert this one ",
         "with gguf-convert-endian.");
  }
  if (version != 2 && version != 3) {
    fail(ErrorKind::bad_input, place, " is in version ", version,
         " of GGUF (supported: 2, 3). Convert the model again.");
  }
}

std::int64_t integer_or(const Header& header, const Cursor& cursor, const char* key, std::int64_t fallback) {
  const auto found = header.settings.find(key);
  if (found == header.settings.end()) return fallback;
  const auto* value = std::get_if<std::int64_t>(&found->second);
  if (value == nullptr) cursor.malformed("the setting ", key, " is not an integer");
  return *value;
}

StoredTensor read_tensor(Cursor& cursor, const std::string& name) {
  const auto dimensions = cursor.number<std::uint32_t>();
  if (dimensions > max_dimensions) cursor.malformed("tensor ", name, " has ", dimensions, " dimensions");
  StoredTensor tensor;
  std::uint64_t count = 1;
  for (std::uint32_t i = 0; i < dimensions; ++i) {
    const auto size = cursor.number<std::uint64_t>();
    if (__builtin_mul_overflow(count, size, &count) || count > max_tensor_values) {
      cursor.malformed("the shape of tensor ", name, " is too large");
    }
    tensor.shape.insert(tensor.shape.begin(), size);
  }
  const auto type = cursor.number<std::uint32_t>();
  tensor.type = find_tensor_type(type);
  if (tensor.type == nullptr) {
    fail(ErrorKind::bad_input, cursor.place(), ": tensor ", name, " has ", why_unsupported(type));
  }
  const std::uint64_t row = tensor.shape.empty() ? 1 : tensor.shape.back();
  if (row % tensor.type->block_values != 0) {
    cursor.malformed("tensor ", name, " has rows of ", row, " values, but ", tensor.type->name,
                     " has blocks of ", tensor.type->block_values);
  }
  tensor.blocks = count / tensor.type->block_values;
  tensor.offset = cursor.number<std::uint64_t>();
  return tensor;
}

/// Nothing else records a tensor's size or where the data starts. So a wrong count, shape or type shows only
/// as an overlap or a gap, and a gap must be refused too.
void place_tensors(const Cursor& cursor, Header& header) {
  const std::int64_t alignment = integer_or(header, cursor, "general.alignment", default_alignment);
  if (alignment <= 0 || alignment > 1 << 30 || !std::has_single_bit(static_cast<std::uint64_t>(alignment))) {
    cursor.malformed("its alignment is ", alignment, ", not a power of two");
  }
  const auto aligned = [&](std::uint64_t offset) { return (offset + alignment - 1) / alignment * alignment; };
  header.data_start = aligned(cursor.position());

  std::vector<std::tuple<std::uint64_t, std::uint64_t, std::string>> places;
  places.reserve(header.tensors.size());
  for (const auto& [name, tensor] : header.tensors) {
    places.emplace_back(tensor.offset, tensor.blocks * tensor.type->block_bytes, printable(name));
  }
  std::ranges::sort(places);
  std::uint64_t reached = 0;
  std::string before = "the header";
  for (const auto& [offset, bytes, name] : places) {
    if (offset < reached) cursor.malformed("tensor ", name, " overlaps ", before);
    if (offset != aligned(reached)) {
      cursor.malformed("tensor ", name, " has the offset ", offset, ", but ", aligned(reached), " follows ",
                       before);
    }
    reached = offset + bytes;
    if (reached >> 62 != 0) cursor.malformed("its tensors are too large");
    before = "tensor " + name;
  }
  if (!places.empty()) cursor.require_size(header.data_start + reached, "");
  if (const std::uint64_t end = header.data_start + aligned(reached); cursor.size() > end) {
    cursor.malformed("its header accounts for ", end, " bytes, but it has ", cursor.size());
  }
}

}  // namespace

std::string first_bytes(const OpenFile& file) {
  std::string start(std::min<std::uint64_t>(file.size(), 64), '\0');
  file.read_at(0, std::as_writable_bytes(std::span(start)));
  return start;
}

Header read_header(const OpenFile& file) {
  return read_header(file, file.path(), file.size());
}

Header read_header(const OpenFile& file, const std::string& place, std::uint64_t size) {
  Cursor cursor(file, place, size);
  read_magic_and_version(file, cursor);
  const std::size_t tensors = cursor.count("tensors", 24);
  const std::size_t settings = cursor.count("settings", 13);

  Header header;
  for (std::size_t i = 0; i < settings; ++i) {
    const std::string key = cursor.text();
    if (!header.settings.emplace(key, read_setting(cursor, key)).second) {
      cursor.malformed("it has the setting ", printable(key), " twice");
    }
  }
  header.split = {.index = integer_or(header, cursor, "split.no", 0),
                  .parts = integer_or(header, cursor, "split.count", 1),
                  .tensors = integer_or(header, cursor, "split.tensors.count", 0)};
  for (std::size_t i = 0; i < tensors; ++i) {
    const std::string name = cursor.text();
    if (!header.tensors.emplace(name, read_tensor(cursor, printable(name))).second) {
      cursor.malformed("it has the tensor ", printable(name), " twice");
    }
  }
  place_tensors(cursor, header);
  return header;
}

}  // namespace tercet::gguf
