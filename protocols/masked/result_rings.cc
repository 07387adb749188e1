#include "protocols/masked/result_rings.h"

#include <algorithm>

#include "protocols/masked/conversions.h"
#include "protocols/masked/functions.h"

namespace tercet::masked {

int layer_ring(const NumberPlan& plan, const Readers& readers, const std::string& name) {
  const auto next = readers.find(name);
  const auto format = plan.tensors.find(name);
  if (next == readers.end() || format == plan.tensors.end()) return kFullRing;
  int ring = narrow_ring(format->second);  // The planner has widened a summand's format to suit its sums.
  for (const auto& [kind, reader] : next->second) {
    if (kind == Reader::Kind::sum) continue;
    const bool is_factor = kind == Reader::Kind::product;
    const auto input = plan.tensors.find(reader + (is_factor ? ".factor" : ".input"));
    if ((!is_factor && kind != Reader::Kind::activation) || input == plan.tensors.end()) return kFullRing;
    // SiLU's table is the longest.
    const int opened =
        is_factor ? narrow_ring(input->second) : activation_ring(Activation::silu, input->second);
    ring = std::max(ring, opened + format->second.fraction - input->second.fraction);
  }
  return std::min(ring, kFullRing);
}

ResultRings::ResultRings(const NumberPlan& plan, const Readers& readers) {
  for (const auto& [name, layers] : readers) {
    const auto format = plan.tensors.find(name);
    if (format == plan.tensors.end()) continue;
    Need need = {narrow_ring(format->second), plan.has_public_weights() ? Form::terms : Form::operand};
    for (const auto& [kind, layer] : layers) {
      if (kind != Reader::Kind::weights) {
        need = {};
        continue;
      }
      layers_[layer] = layer_ring(plan, readers, layer);
      need.ring = std::max(need.ring, layers_[layer].ring);
    }
    products_[name] = need;
  }
}

Need ResultRings::find(const Rings& rings, const std::string& name) {
  const auto found = rings.find(name);
  return found == rings.end() ? Need() : found->second;
}

}  // namespace tercet::masked
