#pragma once

#include "protocols/plan.h"
#include "protocols/readers.h"
#include "sharing/masked/shared.h"

namespace tercet::masked {

/// What the readers of a product need of it.
struct Need {
  Need(int ring = kFullRing, Form form = Form::operand) : ring(ring), form(form) {}

  int ring;
  Form form;  ///< Public weights need only terms.
};

/// The ring that a layer with weights must work in, for its result to serve its readers.
int layer_ring(const NumberPlan& plan, const Readers& readers, const std::string& name);

/// The least rings from which the later layers need no further round. Each bit that a norm, an attention or a
/// product leaves out saves six that are sent, and narrower weights take less memory and time.
class ResultRings {
 public:
  ResultRings() = default;
  ResultRings(const NumberPlan& plan, const Readers& readers);

  // Each gives the full ring for a name whose readers are not known.

  /// Of a product that layers with weights will read.
  [[nodiscard]] Need of(const std::string& name) const { return find(products_, name); }

  /// Of such a layer's result.
  [[nodiscard]] int of_layer(const std::string& name) const { return find(layers_, name).ring; }

 private:
  using Rings = std::map<std::string, Need>;

  static Need find(const Rings& rings, const std::string& name);

  Rings products_;
  Rings layers_;
};

}  // namespace tercet::masked
