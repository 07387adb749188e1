#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "tools/gateway/problem.h"

namespace tercet::gateway {

/// The most texts in one request.
inline constexpr std::size_t kMostInputs = 2048;

/// A JSON object of a request. Each field is taken out as it is read, so that none can be ignored unnoticed.
/// A null is as good as absent. Every call throws a Problem that names the field.
class Parameters {
 public:
  static Parameters parse(const std::string& body);

  /// `name` is the object's own, for errors.
  Parameters(nlohmann::json object, const std::string& name);

  /// Null if it is absent.
  nlohmann::json take(const std::string& name);

  std::optional<std::string> text(const std::string& name);
  std::string required_text(const std::string& name);
  std::optional<bool> optional_flag(const std::string& name);
  bool flag(const std::string& name, bool otherwise = false) {
    return optional_flag(name).value_or(otherwise);
  }
  std::optional<double> number(const std::string& name, double least, double most);
  std::optional<std::int64_t> integer(const std::string& name, std::int64_t least, std::int64_t most);

  /// A text or a list of them. Empty if it is absent.
  std::vector<std::string> texts(const std::string& name);
  std::vector<std::string> required_texts(const std::string& name);

  /// A field that can be honoured only with this value, which is written in JSON.
  void allow_only(const std::string& name, const char* value);

  /// Takes in the fields of the object `name`, as if they stood beside it.
  void flatten(const std::string& name);

  /// Refuses any field that has not been read.
  void finish() const;

  [[noreturn]] void refuse(Cause cause, const std::string& name, const std::string& why) const;

 private:
  nlohmann::json fields_;
  std::string prefix_;
};

}  // namespace tercet::gateway
