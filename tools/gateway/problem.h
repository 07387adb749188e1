#pragma once

#include <exception>
#include <stdexcept>
#include <string>

namespace tercet::gateway {

enum class Cause {
  malformed,    ///< The body is no JSON object.
  invalid,      ///< A parameter is missing, or has a wrong type or value.
  unsupported,  ///< A parameter cannot be honoured.
  empty,
  too_long,  ///< For the model.
  too_large,
  wrong_model,  ///< It cannot do what the route asks.
  no_model,
  no_route,
  wrong_method,
  no_key,
  forbidden,
  overloaded,
  unavailable,
  cheating,
  internal,
};

/// Whose shape an error has: OpenAI's, or that of text-embeddings-inference.
enum class Dialect { openai, tei };

/// Why a request gets no result.
class Problem : public std::runtime_error {
 public:
  Problem(Cause cause, const std::string& message, const std::string& parameter = {})
      : std::runtime_error(message), cause_(cause), parameter_(parameter) {}

  /// What any exception means to a caller.
  static Problem of(const std::exception& error);

  [[nodiscard]] int status(Dialect dialect) const;
  [[nodiscard]] std::string body(Dialect dialect) const;

 private:
  Cause cause_;
  std::runtime_error parameter_;  // Unlike a string, it cannot throw in being copied.
};

}  // namespace tercet::gateway
