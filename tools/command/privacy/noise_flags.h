#pragma once

// Flags that several commands share. Each read() throws bad_input for those that do not go together.

#include "tercet/privacy.h"
#include "tools/command/command_line.h"

namespace tercet {

/// --noise, --clip, --keep and --profile.
struct ClippingFlags {
  std::optional<std::string> noise;
  std::optional<double> clip;
  std::optional<int> keep;
  std::optional<std::string> profile;

  /// With `has_labels`, --noise also offers a randomised response.
  void declare(Command command, bool has_labels);
  [[nodiscard]] sdk::Clipping read() const;
};

/// Those, --epsilon, --delta and --cut-layer.
struct NoiseFlags {
  std::optional<double> epsilon;
  std::optional<double> delta;
  ClippingFlags clipping;
  std::optional<std::uint64_t> cut_layer;

  void declare(Command command, bool has_labels);
  [[nodiscard]] std::optional<sdk::Noise> read() const;
};

struct PolicyFlags {
  std::optional<double> epsilon;
  std::optional<double> delta;
  std::optional<double> budget_epsilon;
  std::optional<double> budget_delta;

  void declare(Command command);
  [[nodiscard]] std::optional<sdk::Policy> read() const;
};

}  // namespace tercet
