#include "models/publishing.h"

#include <future>

#include "core/digest.h"
#include "models/tensors.h"
#include "models/weight_window.h"
#include "protocols/public_weight.h"

namespace tercet {

void round_for_publishing(Model& model) {
  for (const TensorInfo& tensor : list_tensors(model.card)) {
    if (tensor.use != WeightUse::plain) model.weights.change(tensor.name, round_to_shorts);
  }
}

void record_digests(Model& model) {
  NumberPlan& plan = model.card.plan;
  WeightWindow weights(model);
  std::future<void> hashing;  // Of one weight, while the next is read.
  for (const TensorInfo& tensor : list_tensors(model.card)) {
    std::vector<Word> words =
        encode_public(*weights.read(tensor.name), tensor.use, plan.weight(tensor.name).fraction);
    if (hashing.valid()) hashing.get();
    hashing = std::async(std::launch::async | std::launch::deferred,
                         [&digest = plan.digests[tensor.name], words = std::move(words)] {
                           digest = digest_of_public(words);
                         });
  }
  if (hashing.valid()) hashing.get();
}

std::string public_digest(ModelCard card) {
  card.tasks.clear();
  return to_hex(Sha256().add(card_to_json(card)).finish());
}

}  // namespace tercet
