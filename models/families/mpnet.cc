// MPNet: RoBERTa with no token types, whose attention has a learned bias for each bucket of distances.

#include <algorithm>
#include <bit>
#include "models/loading/bert_layout.h"

namespace tercet {
namespace {

// transformers fixes these, whatever config.json says.
constexpr std::size_t kBuckets = 32;
constexpr int kPaddingId = 1;

/// Keys this far away, or further, share the last bucket of their side.
constexpr int kReach = 91;

/// Distances below 8 have a bucket each, and the rest two to an octave. Later keys have the upper half.
std::size_t bucket_of(int offset) {
  const auto distance = static_cast<unsigned>(std::abs(offset));
  const std::size_t bucket =
      distance < 8 ? distance : std::min<std::size_t>(15, 1 + std::bit_width(distance * distance));
  return offset > 0 ? kBuckets / 2 + bucket : bucket;
}

/// From [buckets, heads].
OffsetBias by_offset(const WeightSource& buckets) {
  const auto table = [buckets] {
    const Weight learned = buckets();
    Weight bias = {learned.columns, 2 * kReach + 1};
    for (std::size_t head = 0; head < bias.rows; ++head) {
      for (int offset = -kReach; offset <= kReach; ++offset)
        bias.values.push_back(learned.values[bucket_of(offset) * bias.rows + head]);
    }
    return bias;
  };
  return {table, kReach};
}

void read_config(const Settings& file, CheckpointConfig& checkpoint) {
  read_bert_sizes(file, checkpoint, 30527);
  file.require("relative_attention_num_buckets", kBuckets);
  checkpoint.card.unplaced_id = kPaddingId;
}

void build(Network& net, StoredTensors& file, const CheckpointConfig& checkpoint) {
  const std::size_t heads = checkpoint.card.config.heads;
  build_bert(net, file, checkpoint,
             {.query = "attention.attn.q",
              .key = "attention.attn.k",
              .value = "attention.attn.v",
              .attention_output = "attention.attn.o",
              .attention_norm = "attention.LayerNorm"},
             by_offset(file.find("encoder.relative_attention_bias.weight", {kBuckets, heads})));
}

}  // namespace

ModelFamily mpnet_family() {
  return {.name = "mpnet",
          .tensor_prefix = "mpnet.",
          .tokenizer_class = "MPNetTokenizer",
          .read_config = read_config,
          .build = build};
}

}  // namespace tercet
