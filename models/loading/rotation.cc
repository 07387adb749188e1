#include "models/loading/rotation.h"

#include <cmath>
#include <numbers>

#include "models/loading/checkpoint_config.h"
#include "models/loading/gguf_header.h"
#include "models/loading/settings.h"

namespace tercet {
namespace {

Rotation plain_rotation(Rotation::Pairs pairs, int head_width, double base) {
  Rotation rotation = {pairs};
  // check_config() refuses a wider head.
  for (int pair = 0; pair < std::min(head_width, kMaxHeadWidth) / 2; ++pair)
    rotation.frequencies.push_back(std::pow(base, -2.0 * pair / head_width));
  return rotation;
}

double read_positive(const Settings& file, const std::string& key, std::optional<double> otherwise = {}) {
  const auto value = file.get<double>(key, otherwise);
  if (value <= 0) file.refuse("its \"", key, "\" must be above 0");
  return value;
}

/// Pairs that turn seldom within the original context are slowed by `factor`, those that turn often are left
/// alone, and those between are blended.
void scale_as_llama3(const Settings& file, const std::string& group, int positions, Rotation& rotation) {
  const double factor = read_positive(file, group + "factor");
  const double seldom = read_positive(file, group + "low_freq_factor");
  const double often = read_positive(file, group + "high_freq_factor");
  const double original = read_positive(file, group + "original_max_position_embeddings", positions);
  if (often < seldom) file.refuse("its high_freq_factor is below its low_freq_factor");
  for (double& frequency : rotation.frequencies) {
    const double turns = original * frequency / (2 * std::numbers::pi);
    const double kept = turns >= often ? 1 : std::max(0.0, (turns - seldom) / (often - seldom));
    frequency *= kept + (1 - kept) / factor;
  }
}

}  // namespace

Rotation read_rotation(const Settings& file, int head_width, int positions) {
  const std::string name = file.has("rope_scaling") ? "rope_scaling" : "rope_parameters";
  if (file.has(name) && !file.root().at(name).is_object())
    file.refuse("its \"", name, "\" has the wrong type");
  const std::string group = name + "/";
  for (const std::string& place : {group, std::string()}) {
    if (file.get<double>(place + "partial_rotary_factor", 1) != 1)
      file.refuse("rotating part of each head (partial_rotary_factor) is not supported");
  }
  const double base = read_positive(file, group + "rope_theta", read_positive(file, "rope_theta", 10000));
  Rotation rotation = plain_rotation(Rotation::Pairs::halves, head_width, base);
  const auto kind =
      file.get<std::string>(group + "rope_type", file.get<std::string>(group + "type", "default"));
  if (kind == "linear") {
    const double factor = read_positive(file, group + "factor");
    for (double& frequency : rotation.frequencies) frequency /= factor;
  } else if (kind == "llama3") {
    scale_as_llama3(file, group, positions, rotation);
  } else if (kind != "default") {
    file.refuse("RoPE scaling of type \"", kind, "\" is not supported (supported: default, linear, llama3)");
  }
  return rotation;
}

Rotation read_rotation(const GgufHeader& header, int head_width, Rotation::Pairs pairs) {
  if (const int rotated = header.size("rope.dimension_count", head_width); rotated != head_width) {
    header.refuse("rotating ", rotated, " of each head's ", head_width,
                  " columns (rope.dimension_count) is not supported");
  }
  const auto kind = header.get<std::string>("rope.scaling.type", "linear");
  if (kind != "linear" && kind != "none")
    header.refuse("rope.scaling.type \"", kind, "\" is not supported (supported: none, linear)");
  if (header.get<double>("rope.scaling.attn_factor", 1) != 1)
    header.refuse("rope.scaling.attn_factor is not supported");
  const auto factor = header.get<double>("rope.scaling.factor", header.get<double>("rope.scale_linear", 0));

  Rotation rotation = plain_rotation(pairs, head_width, header.get<double>("rope.freq_base", 10000));
  std::vector<double>& frequencies = rotation.frequencies;
  if (kind == "linear" && factor != 0) {
    for (double& frequency : frequencies) frequency /= factor;
  }
  if (header.has_tensor(kRotationDivisors)) {
    if (header.file().shape(kRotationDivisors) != std::vector{frequencies.size()})
      header.refuse("its tensor ", kRotationDivisors, " must have ", frequencies.size(), " values");
    const std::vector<float> divisors = header.file().read(kRotationDivisors);
    for (std::size_t pair = 0; pair < divisors.size(); ++pair) frequencies[pair] /= divisors[pair];
  }
  return rotation;
}

}  // namespace tercet
