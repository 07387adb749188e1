#include "protocols/masked/weights.h"

#include "protocols/masked/conversions.h"
#include "sharing/masked/rows.h"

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

Terms SharedWeights::look_up(Session& session, const Terms& ids, const std::string& layer,
                             const NumberPlan& plan) const {
  if (!plan.has_public_weights()) return look_up_rows(session, ids, tables.at(layer + ".weight"));
  const Format& format = plan.tensor(layer);
  return look_up_rows(session, ids, known.at(layer + ".weight"), narrow_ring(format), format.fraction);
}

Terms SharedWeights::linear(Local local, const Terms& rows, const std::string& layer,
                            const NumberPlan& plan) const {
  const std::string name = layer + ".weight";
  const int fraction = plan.weight(name).fraction;
  const auto found = plain.find(layer + ".bias");
  const Operand bias = found == plain.end() ? Operand() : found->second.values;
  if (!plan.has_public_weights())
    return local.multiply(as_operand(rows), matrices.at(name), fraction, {.addend = bias});
  const Terms y = {known.at(name).multiply(local.device(), rows.words, rows.ring), rows.ring,
                   rows.fraction + fraction};
  return bias.size() == 0 ? y : local.add(y, as_terms(bias), each_row(bias.size()));
}

Terms SharedWeights::scale(Local local, const Terms& rows, const std::string& layer) const {
  // Word by word, operands times operands are products, and terms times public numbers are terms.
  const bool is_secret = rows.form == Form::operand;
  const Form form = is_secret ? Form::product : Form::terms;
  const auto factor = [&](const Plain& weight) {
    return Operand{is_secret ? weight.values.words : weight.numbers, weight.values.ring,
                   weight.values.fraction};
  };
  const Operand words = {rows.words, rows.ring, rows.fraction};
  std::optional<Terms> means;
  if (const auto centre = plain.find(layer + ".centre"); centre != plain.end()) {
    means = local.row_dots(words, factor(centre->second), centre->second.width);
    means->form = form;
  }
  return scale_rows(local, words, factor(plain.at(layer + ".gain")),
                    as_terms(plain.at(layer + ".bias").values), means, form);
}

}  // namespace tercet::masked
