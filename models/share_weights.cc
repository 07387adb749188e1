#include "models/share_weights.h"

#include "core/fixed_point.h"
#include "core/portable.h"
#include "models/tensors.h"

namespace tercet {

void share_weights(const Model& model, const std::function<void(std::array<TensorShare, 3>)>& deliver) {
  for (const TensorInfo& tensor : list_tensors(model.card)) {
    const std::vector<float>& values = model.weights.at(tensor.name).values;
    const int fraction = model.card.plan.weight(tensor.name).fraction;
    std::vector<Word> words(values.size());
    for (std::size_t i = 0; i < words.size(); ++i) words[i] = to_fixed(values[i], fraction);
    std::array<ReplicatedShare, 3> shares = share_replicated(words);
    const auto share_of = [&](int party) {
      return TensorShare{tensor.name, tensor.rows, tensor.columns, std::move(shares.at(party))};
    };
    deliver({share_of(0), share_of(1), share_of(2)});
  }
}

}  // namespace tercet
