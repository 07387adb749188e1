#include "models/weight_window.h"

#include <gmock/gmock.h>

#include <atomic>

#include "core/error.h"
#include "models/tensors.h"
#include "tests/models/fixtures/tiny_decoders.h"
#include "tests/support/errors.h"

namespace tercet::test {
namespace {

TEST(WeightWindow, ReadsEachWeightOnceAndKeepsOnlyItsWindow) {
  const TinyDecoder tiny = load_tiny_decoder("llama3");
  const std::vector<TensorInfo> tensors = list_tensors(tiny.model->card);
  for (const std::size_t ahead : {0, 2}) {
    Model model = *tiny.model;
    std::atomic<std::size_t> reads = 0;
    for (const TensorInfo& tensor : tensors) model.weights.change(tensor.name, [&](Weight&) { ++reads; });
    WeightWindow window(model, 1, ahead);
    std::vector<std::weak_ptr<const Weight>> seen;
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      ASSERT_NE(tensors[i].use, WeightUse::plain);
      const std::shared_ptr<const Weight> weight = window.read(tensors[i].name);
      EXPECT_EQ(weight->values, tiny.model->weights.read(tensors[i].name)->values);
      seen.push_back(weight);
      EXPECT_TRUE(i < 1 || window.read(tensors[i - 1].name) == seen[i - 1].lock());
      EXPECT_TRUE(i < 2 || seen[i - 2].expired());
    }
    EXPECT_EQ(reads, tensors.size());
  }
}

TEST(WeightWindow, AFaultInReadingAheadWaitsForThatWeight) {
  Model model = *load_tiny_decoder("llama3").model;
  const std::vector<TensorInfo> tensors = list_tensors(model.card);
  model.weights.change(tensors[1].name, [](Weight&) { fail(ErrorKind::bad_input, "damaged"); });
  WeightWindow window(model, 0, 2);
  EXPECT_EQ(window.read(tensors[0].name)->rows, tensors[0].rows);
  EXPECT_THAT([&] { window.read(tensors[1].name); }, fails_with(ErrorKind::bad_input, "damaged"));
}

}  // namespace
}  // namespace tercet::test
