#include "models/share_weights.h"

#include "core/fixed_point.h"
#include "core/portable.h"
#include "models/tensors.h"

namespace tercet {
namespace {

std::vector<Word> rounded_words(const Model& model, const std::string& name) {
  const std::shared_ptr<const Weight> weight = model.weights.read(name);
  const int fraction = model.card.plan.weight(name).fraction;
  std::vector<Word> words(weight->values.size());
  for (std::size_t i = 0; i < words.size(); ++i) words[i] = to_fixed(weight->values[i], fraction);
  return words;
}

}  // namespace

void share_weights(const Model& model, const std::function<void(std::array<TensorShare, 3>)>& deliver) {
  for (const TensorInfo& tensor : list_tensors(model.card)) {
    std::array<ReplicatedShare, 3> shares = share_replicated(rounded_words(model, tensor.name));
    const auto share_of = [&](int party) {
      return TensorShare{tensor.name, tensor.rows, tensor.columns, std::move(shares.at(party))};
    };
    deliver({share_of(0), share_of(1), share_of(2)});
  }
}

}  // namespace tercet
