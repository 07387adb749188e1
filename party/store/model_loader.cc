#include "party/store/model_loader.h"

#include "core/error.h"
#include "core/memory_gauge.h"
#include "models/graph/graph.h"
#include "protocols/backend.h"
#include "runtime/encode/shared_model.h"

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

/// What a tensor takes once it is loaded, before a device pads it.
std::uint64_t resident_bytes(const ModelCard& card, const Readers& readers, const TensorInfo& tensor,
                             Protocol protocol) {
  return element_count({tensor.rows, tensor.columns}) *
         backend_of(protocol).weight_bytes(card.plan, readers, tensor.name, tensor.use);
}

}  // namespace

std::uint64_t memory_to_load(const ModelCard& card, Protocol protocol) {
  constexpr std::uint64_t kWorkingCopies = 3;  // A tensor's two components, and one being rearranged.
  const Readers readers = graph_of(card).readers();
  std::uint64_t loaded = 0;
  std::uint64_t most = 0;
  for (const TensorInfo& tensor : list_tensors(card)) {
    loaded += resident_bytes(card, readers, tensor, protocol);
    most = std::max(most, loaded + kWorkingCopies * tensor.rows * tensor.columns * sizeof(std::uint64_t));
  }
  return most + most / 8;  // Blocks come in eight sizes an octave.
}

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
                                                     Protocol protocol, const MakeRoom& make_room) {
  const ModelCard card = card_from_json(read_card_json(header, source));
  Placement::Room room(placement_, header.name(), memory_to_load(card, protocol), make_room);
  const std::vector<TensorInfo> tensors = list_tensors(card);
  std::shared_ptr<const SharedModel> model;
  read_schemes(header, card, source, [&](Modulus modulus, TensorReader& reader) {
    if (modulus != weight_modulus(protocol)) return;
    const Readers readers = graph_of(card).readers();
    std::size_t asked = 0;
    const auto next = [&] {
      if (asked++ > 0) room.fill(resident_bytes(card, readers, tensors.at(asked - 2), protocol));
      return reader.next();
    };
    model = std::make_shared<const SharedModel>(card, party_, room.device(), next, link_, protocol);
  });
  if (MemoryGauge* gauge = gauge_of(room.device())) gauge->restart_peak();
  return model;
}

}  // namespace tercet
