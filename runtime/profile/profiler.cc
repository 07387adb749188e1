#include "runtime/profile/profiler.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <numeric>

#include "core/error.h"
#include "models/blocks/folding.h"
#include "models/graph/forward.h"
#include "runtime/generate/sequence.h"
#include "runtime/profile/profile_engine.h"

namespace tercet {
namespace {

/// Counts lengths by their first 9 significant bits, so that its size does not grow with the text.
class Histogram {
 public:
  void add(float length) {
    if (!std::isfinite(length))
      fail(ErrorKind::bad_input, "the model gave a value that is not a number. Its checkpoint is damaged.");
    ++counts_[std::bit_cast<std::uint32_t>(length) >> kDroppedBits];
    ++total_;
    most_ = std::max(most_, length);
  }

  [[nodiscard]] NormSummary summary() const { return {quantile(0.5), quantile(0.99), most_}; }

 private:
  static constexpr int kDroppedBits = 15;

  [[nodiscard]] float quantile(double part) const {
    double seen = 0;
    for (const auto& [bin, count] : counts_) {
      seen += static_cast<double>(count);
      if (seen >= part * static_cast<double>(total_))
        return std::min(most_, std::bit_cast<float>((2 * bin + 1) << (kDroppedBits - 1)));
    }
    return most_;
  }

  std::map<std::uint32_t, std::uint64_t> counts_;
  std::uint64_t total_ = 0;
  float most_ = 0;
};

/// For each head of each layer.
using Histograms = std::vector<std::array<Histogram, kHeadParts.size()>>;

/// For one pass through the layers.
class HeadWatcher final : public WatchedEngine {
 public:
  HeadWatcher(ReferenceEngine& clear, std::span<const std::int32_t> lengths, Histograms& histograms)
      : WatchedEngine(clear), lengths_(lengths), histograms_(histograms) {}

  Value attention(const Value& q, const Value& k, const Value& v, const AttentionOptions& options,
                  const std::string& name) override {
    Value output = WatchedEngine::attention(q, k, v, options, name);
    watch({&q, &k, &v, &output}, options.heads);
    return output;
  }

  Value causal_attention(const Value& q, const Value& k, const Value& v, const CausalOptions& options,
                         const std::string& name) override {
    Value output = WatchedEngine::causal_attention(q, k, v, options, name);
    watch({&q, &k, &v, &output}, options.heads);
    return output;
  }

 private:
  void watch(const std::array<const Value*, kHeadParts.size()>& parts, std::size_t heads) {
    const std::size_t head_width = parts[0]->shape().width / heads;
    for (std::size_t part = 0; part < parts.size(); ++part) {
      const auto [records, tokens, width] = parts[part]->shape();
      const std::vector<float> numbers = clear().output(*parts[part]);
      const double factor = part == 0 ? softmax_factor(static_cast<int>(head_width)) : 1;
      const std::size_t group = heads * head_width / width;
      for (std::size_t row = 0; row < records * tokens; ++row) {
        if (static_cast<std::int32_t>(row % tokens) >= lengths_[row / tokens]) continue;
        for (std::size_t head = 0; head < heads; ++head) {
          const float* first = &numbers[row * width + head / group * head_width];
          const double length = std::sqrt(std::inner_product(first, first + head_width, first, 0.0));
          histograms_.at(layer_ * heads + head)[part].add(static_cast<float>(length / factor));
        }
      }
    }
    ++layer_;
  }

  std::span<const std::int32_t> lengths_;
  Histograms& histograms_;
  std::size_t layer_ = 0;
};

}  // namespace

struct Profiler::State {
  explicit State(const FloatModel& model)
      : model(model),
        card(model.card()),
        histograms(static_cast<std::size_t>(card.config.layers) * card.config.heads) {}

  ClearResults encode_batch(const TokenBatch& batch) {
    check_batch(card, card.tasks.front(), batch);
    HeadWatcher engine(model.engine(), batch.lengths, histograms);
    const Inputs inputs = engine.clear().input(batch);
    const std::vector<Value> results = forward(engine, card, card.tasks, inputs, /*every_token=*/true);
    const auto result = [&](Task task) {
      if (!card.offers(task)) return std::vector<float>();
      return engine.clear().output(results[std::ranges::find(card.tasks, task) - card.tasks.begin()]);
    };
    return {.logits = result(Task::classify), .embeddings = result(Task::embed)};
  }

  void decode_text(std::span<const std::int32_t> ids) {
    check_prompt(card, {.shape = {.task = Task::score, .prompt_tokens = static_cast<int>(ids.size())},
                        .ids = {ids.begin(), ids.end()}});
    const std::unique_ptr<SequenceCache> cache = model.engine().new_cache();
    for (std::size_t first = 0; first < ids.size(); first += model.step_tokens()) {
      const Stretch stretch = {cache.get(), first, std::min(model.step_tokens(), ids.size() - first)};
      std::vector<std::int32_t> positions(stretch.count);
      std::iota(positions.begin(), positions.end(), static_cast<std::int32_t>(first));
      const auto length = static_cast<std::int32_t>(stretch.count);
      HeadWatcher engine(model.engine(), {&length, 1}, histograms);
      decode(engine, card,
             {engine.clear().input(ids.subspan(first, stretch.count)),
              engine.clear().input(positions),
              {&stretch, 1}});
    }
  }

  const FloatModel& model;
  const ModelCard& card;
  Histograms histograms;
};

Profiler::Profiler(const FloatModel& model) : state_(std::make_unique<State>(model)) {}

Profiler::~Profiler() = default;

ClearResults Profiler::run(const TokenBatch& batch) {
  if (!state_->card.decoder) return state_->encode_batch(batch);
  check_sizes(batch);
  for (int record = 0; record < batch.records; ++record)
    state_->decode_text(std::span(batch.ids).subspan(record * batch.tokens, batch.lengths[record]));
  return {};
}

std::vector<HeadNorms> Profiler::norms() const {
  const int heads = state_->card.config.heads;
  std::vector<HeadNorms> norms;
  for (const auto& histograms : state_->histograms) {
    const auto index = static_cast<int>(norms.size());
    HeadNorms& head = norms.emplace_back(HeadNorms{.layer = index / heads, .head = index % heads});
    std::ranges::transform(histograms, head.parts.begin(), &Histogram::summary);
  }
  return norms;
}

}  // namespace tercet
