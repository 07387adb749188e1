#include "party/store/model_loader.h"

#include "core/error.h"
#include "core/memory_gauge.h"
#include "models/graph/graph.h"
#include "protocols/backend.h"
#include "protocols/public_weight.h"
#include "runtime/encode/shared_model.h"

namespace tercet {
namespace {

/// Reads the parts after the card. `use` may take the tensors of each scheme, and what it leaves is skipped.
void read_schemes(const v1::ModelHeader& header, const ModelCard& card, const PartSource& source,
                  const std::function<void(Modulus, TensorReader&)>& use) {
  if ((header.scheme() == kPublicScheme) != card.plan.has_public_weights())
    fail(ErrorKind::bad_input, "the header and the card of model \"", header.name(),
         "\" differ on whether its weights are public");
  const std::vector<Modulus> moduli = moduli_of(header);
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

/// Of a public tensor, or of one component of a secret one.
std::uint64_t sent_bytes(const TensorInfo& tensor) {
  return sizeof(Word) *
         public_words(tensor.rows, tensor.columns, tensor.digest.empty() ? WeightUse::plain : tensor.use);
}

/// A tensor's two components, and one being rearranged. A public matrix is read and uploaded. Any other
/// public tensor may be made into components first.
std::uint64_t working_copies(const TensorInfo& tensor) {
  if (tensor.digest.empty()) return 3;
  return tensor.use == WeightUse::plain ? 5 : 2;
}

/// What a tensor takes once it is loaded, before a device pads it.
std::uint64_t resident_bytes(const ModelCard& card, const Readers& readers, const TensorInfo& tensor,
                             Protocol protocol) {
  if (!tensor.digest.empty() && tensor.use != WeightUse::plain) return sent_bytes(tensor);
  return element_count({tensor.rows, tensor.columns}) *
         backend_of(protocol).weight_bytes(card.plan, readers, tensor.name, tensor.use);
}

}  // namespace

std::uint64_t memory_to_load(const ModelCard& card, Protocol protocol) {
  const Readers readers = graph_of(card).readers();
  std::uint64_t loaded = 0;
  std::uint64_t most = 0;
  for (const TensorInfo& tensor : list_tensors(card)) {
    loaded += resident_bytes(card, readers, tensor, protocol);
    most = std::max(most, loaded + working_copies(tensor) * sent_bytes(tensor));
  }
  return most + most / 8;  // Blocks come in eight sizes an octave.
}

void check_parts(const v1::ModelHeader& header, const PartSource& source) {
  const ModelCard card = card_from_json(read_card_json(header, source));
  for (const Protocol protocol : read_protocols(header)) check_protocol_fits(card, protocol);
  read_schemes(header, card, source, [](Modulus modulus, TensorReader& reader) {
    while (const std::optional<TensorShare> tensor = reader.next()) {
      for (const Component& component : tensor->share) {
        if (!tensor->clear && !component.seed) expand(component, tensor->rows * tensor->columns, modulus);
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
    if (!card.plan.has_public_weights() && modulus != weight_modulus(protocol)) return;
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
