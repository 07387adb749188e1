#include "runtime/encode/share_weights.h"

#include <algorithm>

#include "core/fixed_point.h"
#include "core/portable.h"
#include "models/tensors.h"
#include "models/weight_window.h"
#include "protocols/public_weight.h"

namespace tercet {

void share_weights(const Model& model, const ShareSink& sink, Modulus modulus) {
  constexpr std::size_t kPieceWords = std::size_t{1} << 20;
  WeightWindow weights(model);
  for (const TensorInfo& tensor : list_tensors(model.card)) {
    const std::shared_ptr<const Weight> weight = weights.read(tensor.name);
    const int fraction = model.card.plan.weight(tensor.name).fraction;
    if (model.card.plan.has_public_weights()) {
      const TensorShare same = {
          tensor.name,
          tensor.rows,
          tensor.columns,
          {},
          std::make_shared<const std::vector<Word>>(encode_public(*weight, tensor.use, fraction))};
      sink.start({same, same, same});
      continue;
    }
    Splitter splitter(modulus);
    const std::array<ReplicatedShare, 3> seeds = splitter.shares({});
    const auto share_of = [&](int party) {
      return TensorShare{tensor.name, tensor.rows, tensor.columns, seeds.at(party)};
    };
    sink.start({share_of(0), share_of(1), share_of(2)});

    for (std::size_t first = 0; first < weight->values.size(); first += kPieceWords) {
      std::vector<Word> words(std::min(kPieceWords, weight->values.size() - first));
      for (std::size_t i = 0; i < words.size(); ++i) words[i] = to_fixed(weight->values[first + i], fraction);
      splitter.hide(words);
      sink.words(std::move(words));
    }
  }
}

std::array<std::vector<TensorShare>, 3> whole_shares(const Model& model, Modulus modulus) {
  std::array<std::vector<TensorShare>, 3> parties;
  const auto start = [&](std::array<TensorShare, 3> shares) {
    for (std::size_t party = 0; party < 3; ++party) parties.at(party).push_back(std::move(shares.at(party)));
  };
  const auto append = [&](const std::vector<std::uint64_t>& words) {
    for (Component* middle : {&parties[0].back().share.back(), &parties[1].back().share.front()})
      middle->words.insert(middle->words.end(), words.begin(), words.end());
  };
  share_weights(model, {start, append}, modulus);
  return parties;
}

}  // namespace tercet
