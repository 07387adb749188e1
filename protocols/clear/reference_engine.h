#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "protocols/engine.h"

namespace tercet {

/// An engine with no privacy, so any value may go in or come out.
class ReferenceEngine : public Engine {
 public:
  [[nodiscard]] virtual Inputs input(const TokenBatch& batch) const = 0;

  /// The ids or positions of a decoder's step.
  [[nodiscard]] virtual Value input(std::span<const std::int32_t> ids) const = 0;

  /// Only for an engine on floats.
  [[nodiscard]] virtual Value input(const Shape& shape, std::span<const float> numbers) const = 0;

  [[nodiscard]] virtual std::vector<float> output(const Value& x) const = 0;

  /// For the stretches of one sequence. One that begins at a filled slot replaces that and all after it.
  [[nodiscard]] virtual std::unique_ptr<SequenceCache> new_cache() const = 0;
};

}  // namespace tercet
