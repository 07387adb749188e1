#pragma once

#include <map>
#include <string>

namespace tercet {

/// A signed fixed-point format: integers x with |x| < 2^(bits − 1), which stand for x / 2^fraction.
struct Format {
  int bits = 0;
  int fraction = 0;
  bool proven = true;  ///< The width follows from the weights, for every input.

  /// Values stay below 2 to this power. It may be negative.
  [[nodiscard]] int integer_bits() const { return bits - 1 - fraction; }

  bool operator==(const Format&) const = default;
};

/// The public format of every weight and every intermediate tensor of a model, by name.
struct NumberPlan {
  std::map<std::string, Format> weights;
  std::map<std::string, Format> tensors;

  /// Empty, unless the weights are public: then the SHA-256 of each, in hexadecimal.
  std::map<std::string, std::string> digests{};

  [[nodiscard]] bool has_public_weights() const { return !digests.empty(); }

  /// These throw bad_input for a name that the plan lacks.
  [[nodiscard]] const Format& weight(const std::string& name) const;
  [[nodiscard]] const Format& tensor(const std::string& name) const;

  bool operator==(const NumberPlan&) const = default;
};

}  // namespace tercet
