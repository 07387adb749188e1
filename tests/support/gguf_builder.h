#pragma once

#include <cstdint>
#include <string>
#include <type_traits>
#include <vector>

namespace tercet::test {

/// Writes small GGUF files, sound or not.
class GgufBuilder {
 public:
  /// `Value` is bool, std::int32_t, std::int64_t, float, double or std::string.
  template <class Value>
  GgufBuilder& set(const std::string& key, const Value& value) {
    settings_.push_back(bytes_of(key) + bytes_of(type_of<Value>()) + bytes_of(value));
    return *this;
  }

  template <class Value>
  GgufBuilder& set(const std::string& key, const std::vector<Value>& values) {
    std::string entry = bytes_of(key) + bytes_of(9) + bytes_of(type_of<Value>()) + bytes_of(values.size());
    for (const Value& value : values) entry += bytes_of(value);
    settings_.push_back(entry);
    return *this;
  }

  /// `dimensions` are in the file's order.
  GgufBuilder& tensor(const std::string& name, const std::vector<std::uint64_t>& dimensions,
                      std::uint32_t type, std::uint64_t offset) {
    std::string entry = bytes_of(name) + bytes_of(static_cast<std::uint32_t>(dimensions.size()));
    for (const std::uint64_t size : dimensions) entry += bytes_of(size);
    tensors_.push_back(entry + bytes_of(type) + bytes_of(offset));
    return *this;
  }

  [[nodiscard]] std::string file(const std::string& data = "") const {
    std::string bytes = "GGUF" + bytes_of(3) + bytes_of(tensors_.size()) + bytes_of(settings_.size());
    for (const std::string& entry : settings_) bytes += entry;
    for (const std::string& entry : tensors_) bytes += entry;
    bytes.resize((bytes.size() + 31) / 32 * 32);
    return bytes + data;
  }

  template <class Value>
  static std::string bytes_of(const Value& value) {
    if constexpr (std::is_arithmetic_v<Value>) {
      return {reinterpret_cast<const char*>(&value), sizeof value};
    } else {
      return bytes_of(value.size()) + value;
    }
  }

 private:
  template <class Value>
  static std::uint32_t type_of() {
    if (std::is_same_v<Value, bool>) return 7;
    if (std::is_same_v<Value, std::int32_t>) return 5;
    if (std::is_same_v<Value, std::int64_t>) return 11;
    if (std::is_same_v<Value, double>) return 12;
    return std::is_same_v<Value, float> ? 6 : 8;
  }

  std::vector<std::string> settings_;
  std::vector<std::string> tensors_;
};

}  // namespace tercet::test
