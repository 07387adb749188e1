#include "protocols/masked/weights.h"

#include "protocols/masked/conversions.h"

namespace tercet::masked {

void SharedWeights::add(int party, Device& device, const NumberPlan& plan, const TensorShare& tensor,
                        WeightUse use) {
  const Local local(party, device);
  auto components = expand(device, tensor.share, element_count({tensor.rows, tensor.columns}));
  const int fraction = plan.weight(tensor.name).fraction;
  if (use == WeightUse::table) {
    const Format& rows = plan.tensor(tensor.name.substr(0, tensor.name.rfind('.')));
    tables[tensor.name] = pack_table(local, device, components, tensor.rows, fraction, narrow_ring(rows));
    return;
  }
  Operand values = local.operand(std::move(components), fraction);
  if (use == WeightUse::matrix) {
    matrices[tensor.name] = local.pack(values, {1, tensor.rows, tensor.columns});
  } else {
    plain[tensor.name] = {std::move(values), tensor.columns};
  }
}

}  // namespace tercet::masked
