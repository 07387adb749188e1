#include "protocols/masked/weights.h"

#include "protocols/masked/conversions.h"

namespace tercet::masked {

void SharedWeights::add(int party, Device& device, const NumberPlan& plan, const ResultRings& rings,
                        const TensorShare& tensor, WeightUse use) {
  if (tensor.clear && use != WeightUse::plain) {
    known.try_emplace(tensor.name, device, tensor, use);
    return;
  }
  const Local local(party, device);
  const int fraction = plan.weight(tensor.name).fraction;
  if (tensor.clear) {
    Operand values = local.known_operand(*tensor.clear);
    values.fraction = fraction;
    plain[tensor.name] = {std::move(values), tensor.columns};
    if (tensor.name.ends_with(".gain") || tensor.name.ends_with(".centre"))
      plain[tensor.name].numbers = device.upload_words(*tensor.clear);
    return;
  }
  auto components = expand(device, tensor.share, element_count({tensor.rows, tensor.columns}));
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
