#include "protocols/masked/weights.h"

#include "protocols/masked/conversions.h"

namespace tercet::masked {

void SharedWeights::add(int party, Device& device, const NumberPlan& plan, const ResultRings& rings,
                        const TensorShare& tensor, WeightUse use) {
  const Local local(party, device);
  auto components = expand(device, tensor.share, element_count({tensor.rows, tensor.columns}));
  const int fraction = plan.weight(tensor.name).fraction;
  const std::string layer = tensor.name.substr(0, tensor.name.rfind('.'));
  if (use == WeightUse::table) {
    tables[tensor.name] =
        pack_table(device, components, tensor.rows, fraction, narrow_ring(plan.tensor(layer)));
    return;
  }
  Operand values = local.operand(std::move(components), fraction);
  if (use == WeightUse::matrix) {
    values.ring = rings.of_layer(layer);
    matrices[tensor.name] = local.pack(values, {1, tensor.rows, tensor.columns});
  } else {
    plain[tensor.name] = {std::move(values), tensor.columns};
  }
}

}  // namespace tercet::masked
