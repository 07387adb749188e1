#include "party/model_loader.h"

#include "core/error.h"
#include "core/memory_gauge.h"

namespace tercet {
namespace {

/// Reads the parts after the card. `use` may take the tensors of each scheme, and what it leaves is skipped.
void read_schemes(const v1::ModelHeader& header, const ModelCard& card, const PartSource& source,
                  const std::function<void(Modulus, TensorReader&)>& use) {
  const std::vector<Modulus> moduli = moduli_for(read_protocols(header));
  for (std::size_t index = 0; index < moduli.size(); ++index) {
    TensorReader reader(list_tensors(card), source);
    use(moduli[index], reader);
    while (reader.next()) {
    }
    if (reader.next_scheme() != (index + 1 < moduli.size() ? scheme_name(moduli[index + 1]) : "")) {
      fail(ErrorKind::bad_input, "model \"", header.name(),
           "\" does not have the schemes that its header names");
    }
  }
}

}  // namespace

void check_parts(const v1::ModelHeader& header, const PartSource& source) {
  const ModelCard card = card_from_json(read_card_json(header, source));
  for (const Protocol protocol : read_protocols(header)) check_protocol_fits(card, protocol);
  read_schemes(header, card, source, [](Modulus modulus, TensorReader& reader) {
    while (const std::optional<TensorShare> tensor = reader.next()) {
      for (const Component& component : tensor->share) {
        if (!component.seed) expand(component, tensor->rows * tensor->columns, modulus);
      }
    }
  });
}

std::shared_ptr<const SharedModel> ModelLoader::load(const v1::ModelHeader& header, const PartSource& source,
                                                     Protocol protocol, const MakeRoom& /*make_room*/) {
  const ModelCard card = card_from_json(read_card_json(header, source));
  std::shared_ptr<const SharedModel> model;
  read_schemes(header, card, source, [&](Modulus modulus, TensorReader& reader) {
    if (modulus != weight_modulus(protocol)) return;
    model = std::make_shared<const SharedModel>(
        card, party_, device_, [&] { return reader.next(); }, link_, protocol);
  });
  if (MemoryGauge* gauge = gauge_of(device_)) gauge->restart_peak();
  return model;
}

}  // namespace tercet
