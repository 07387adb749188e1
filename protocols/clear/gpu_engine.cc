#include "protocols/clear/gpu_engine.h"

#include <algorithm>
#include <climits>
#include <map>
#include <mutex>

#include "core/error.h"

namespace tercet {
namespace {

/// On the GPU. Each Value holds one: floats, ids, or for `present` the length of each record.
using Block = std::shared_ptr<void>;

float* numbers(const Block& block) {
  return static_cast<float*>(block.get());
}

float* numbers(const Value& x) {
  return numbers(x.as<Block>());
}

const int* integers(const Value& x) {
  return static_cast<const int*>(x.as<Block>().get());
}

int narrow(std::size_t size) {
  if (size > INT_MAX)
    fail(ErrorKind::bad_input, "a tensor of ", size,
         " numbers is too large for the GPU. Choose the device cpu.");
  return static_cast<int>(size);
}

floats::Activate::Function function_of(Activation activation) {
  using Function = floats::Activate::Function;
  switch (activation) {
    case Activation::gelu:
      return Function::gelu;
    case Activation::gelu_tanh:
      return Function::gelu_tanh;
    case Activation::silu:
      return Function::silu;
    case Activation::relu:
      return Function::relu;
    case Activation::tanh:
      return Function::tanh;
  }
  fail(ErrorKind::internal, "unknown activation");
}

floats::Padded padded(const Value& x, const Value& present) {
  const auto [records, tokens, width] = x.shape();
  return {numbers(x), integers(present), narrow(records), narrow(tokens), narrow(width)};
}

/// Rows that grow at the end.
struct Rows {
  Block block;
  std::size_t size = 0;  ///< In floats, as is the next.
  std::size_t room = 0;

  void append(FloatDevice& device, const float* more, std::size_t count) {
    if (size + count > room) {
      room = std::max<std::size_t>(2 * room, narrow(size + count));
      Block larger = device.allocate(room * sizeof(float));
      if (size > 0) device.copy(larger.get(), block.get(), size * sizeof(float));
      block = std::move(larger);
    }
    device.copy(numbers(block) + size, more, count * sizeof(float));
    size += count;
  }
};

struct GpuCache final : SequenceCache {
  struct Layer {
    Rows keys;
    Rows values;
  };

  std::map<std::size_t, Layer> layers;
};

class GpuEngine final : public ReferenceEngine {
 public:
  GpuEngine(FloatDevice& device, const Weights& weights) : device_(device), weights_(weights) {}

  [[nodiscard]] Inputs input(const TokenBatch& batch) const override {
    const Shape shape = {static_cast<std::size_t>(batch.records), static_cast<std::size_t>(batch.tokens), 1};
    return {Value::of(shape, upload<int>(batch.ids)), Value::of(shape, upload<int>(batch.type_ids)),
            Value::of(shape, upload<int>(batch.lengths)), static_cast<std::size_t>(batch.pooled_from)};
  }

  [[nodiscard]] Value input(std::span<const std::int32_t> ids) const override {
    return Value::of({1, ids.size(), 1}, upload(ids));
  }

  [[nodiscard]] Value input(const Shape& shape, std::span<const float> values) const override {
    return Value::of(shape, upload(values));
  }

  [[nodiscard]] std::vector<float> output(const Value& x) const override {
    std::vector<float> values(x.shape().size());
    device_.download(values.data(), numbers(x), values.size() * sizeof(float));
    return values;
  }

  [[nodiscard]] std::unique_ptr<SequenceCache> new_cache() const override {
    return std::make_unique<GpuCache>();
  }

  Value embed(const Value& ids, const std::string& name) override {
    const Held& table = weight(name + ".weight");
    return gather(ids.shape().with_width(table.columns),
                  {.table = numbers(table.block), .chosen = integers(ids)});
  }

  Value positions(const Value& ids, const std::string& name) override {
    const Held& table = weight(name + ".weight");
    return gather(ids.shape().with_width(table.columns),
                  {.table = numbers(table.block), .period = narrow(ids.shape().tokens)});
  }

  Value linear(const Value& x, const std::string& name) override {
    const Held& matrix = weight(name + ".weight");
    Value y = fresh(x.shape().with_width(matrix.rows));
    device_.run(floats::Product{.a = numbers(x),
                                .b = numbers(matrix.block),
                                .c = numbers(y),
                                .rows = narrow(x.shape().rows()),
                                .columns = narrow(matrix.rows),
                                .depth = narrow(matrix.columns),
                                .b_transposed = true});
    if (const float* bias = any_vector(name + ".bias"))
      device_.run(
          floats::Combine{numbers(y), bias, numbers(y), narrow(y.shape().size()), narrow(matrix.rows)});
    return y;
  }

  Value scale(const Value& x, const std::string& name) override {
    Value y = fresh(x.shape());
    device_.run(floats::Rescale{numbers(x), numbers(y), narrow(x.shape().rows()), narrow(x.shape().width),
                                numbers(weight(name + ".gain").block), numbers(weight(name + ".bias").block),
                                any_vector(name + ".centre")});
    return y;
  }

  Value add(const Value& a, const Value& b, const std::string& /*name*/) override {
    return combine(a, b, false);
  }

  Value multiply(const Value& a, const Value& b, const std::string& /*name*/) override {
    return combine(a, b, true);
  }

  Value norm(const Value& x, const NormOptions& options, const std::string& /*name*/) override {
    Value y = fresh(x.shape());
    device_.run(floats::Norm{numbers(x), numbers(y), narrow(x.shape().rows() * options.parts),
                             narrow(x.shape().width / options.parts), static_cast<float>(options.epsilon),
                             static_cast<float>(options.length)});
    return y;
  }

  Value activate(const Value& x, Activation activation, const std::string& /*name*/) override {
    Value y = fresh(x.shape());
    device_.run(floats::Activate{numbers(x), numbers(y), narrow(x.shape().size()), function_of(activation)});
    return y;
  }

  Value attention(const Value& q, const Value& k, const Value& v, const AttentionOptions& options,
                  const std::string& name) override {
    const auto [records, queries, width] = q.shape();
    const int heads = narrow(options.heads);
    Value context = fresh(q.shape());
    attend({numbers(q),
            numbers(k),
            numbers(v),
            numbers(context),
            {narrow(records), narrow(queries), narrow(k.shape().tokens), heads, heads, narrow(width) / heads},
            integers(options.present),
            any_vector(name + ".bias"),
            narrow(options.reach)});
    return context;
  }

  Value first_token(const Value& x) override {
    const Shape& shape = x.shape();
    return gather(shape.pooled(),
                  {.table = numbers(x), .period = narrow(shape.records), .stride = narrow(shape.tokens)});
  }

  Value mean(const Value& x, const Value& present, std::size_t first, const std::string& /*name*/) override {
    Value y = fresh(x.shape().pooled());
    device_.run(floats::Mean{padded(x, present), numbers(y), narrow(first)});
    return y;
  }

  Value clear_padding(const Value& x, const Value& present, const std::string& /*name*/) override {
    Value y = fresh(x.shape());
    device_.run(floats::ClearPadding{padded(x, present), numbers(y)});
    return y;
  }

  Value finish(const Value& x, const std::string& /*name*/) override { return x; }

  Value rotate(const Value& x, const Rotation& rotation, std::span<const Stretch> stretches,
               const std::string& /*name*/) override {
    const int head_width = narrow(2 * rotation.frequencies.size());
    Value y = fresh(x.shape());
    std::size_t done = 0;
    for (const Stretch& stretch : stretches) {
      device_.run(floats::Rotate{.x = numbers(x) + done,
                                 .out = numbers(y) + done,
                                 .batch = 1,
                                 .tokens = narrow(stretch.count),
                                 .heads = narrow(x.shape().width) / head_width,
                                 .width = head_width,
                                 .adjacent = rotation.pairs == Rotation::Pairs::adjacent,
                                 .first = narrow(stretch.first),
                                 .frequencies = frequencies_of(rotation)});
      done += stretch.count * x.shape().width;
    }
    return y;
  }

  Value causal_attention(const Value& q, const Value& k, const Value& v, const CausalOptions& options,
                         const std::string& /*name*/) override {
    const std::size_t width = q.shape().width;
    const std::size_t key_width = k.shape().width;
    Value context = fresh(q.shape());
    std::size_t row = 0;
    for (const Stretch& stretch : options.stretches) {
      auto& [keys, values] = dynamic_cast<GpuCache&>(*stretch.cache).layers[options.layer];
      ensure(keys.size >= stretch.first * key_width, "a step leaves a gap in its sequence");
      keys.size = values.size = stretch.first * key_width;
      keys.append(device_, numbers(k) + row * key_width, stretch.count * key_width);
      values.append(device_, numbers(v) + row * key_width, stretch.count * key_width);
      attend({numbers(q) + row * width,
              numbers(keys.block),
              numbers(values.block),
              numbers(context) + row * width,
              {.batch = 1,
               .queries = narrow(stretch.count),
               .keys = narrow(keys.size) / narrow(key_width),
               .heads = narrow(options.heads),
               .key_heads = narrow(options.key_heads),
               .width = narrow(width / options.heads),
               .causal = true}});
      row += stretch.count;
    }
    return context;
  }

  Value take_tokens(const Value& x, std::span<const std::size_t> tokens) override {
    const Value chosen = input(std::vector<std::int32_t>(tokens.begin(), tokens.end()));
    return gather({1, tokens.size(), x.shape().width}, {.table = numbers(x), .chosen = integers(chosen)});
  }

 private:
  struct Held {
    Block block;
    std::size_t rows = 0;
    std::size_t columns = 0;
  };

  template <class Number>
  [[nodiscard]] Block upload(std::span<const Number> values) const {
    Block block = device_.allocate(narrow(values.size()) * sizeof(Number));
    device_.upload(block.get(), values.data(), values.size_bytes());
    return block;
  }

  Value fresh(const Shape& shape) {
    return Value::of(shape, device_.allocate(narrow(shape.size()) * sizeof(float)));
  }

  const Held& weight(const std::string& name) {
    const std::lock_guard lock(mutex_);
    Held& held = held_[name];
    if (!held.block) {
      const std::shared_ptr<const Weight> read = weights_.read(name);
      held = {upload<float>(read->values), read->rows, read->columns};
    }
    return held;
  }

  const float* any_vector(const std::string& name) {
    return weights_.contains(name) ? numbers(weight(name).block) : nullptr;
  }

  const double* frequencies_of(const Rotation& rotation) {
    const std::lock_guard lock(mutex_);
    Block& block = frequencies_[rotation.frequencies];
    if (!block) block = upload<double>(rotation.frequencies);
    return static_cast<const double*>(block.get());
  }

  /// Completes `step` with a result of this shape.
  Value gather(const Shape& shape, floats::Gather step) {
    Value y = fresh(shape);
    step.out = numbers(y);
    step.rows = narrow(shape.rows());
    step.width = narrow(shape.width);
    device_.run(step);
    return y;
  }

  Value combine(const Value& a, const Value& b, bool multiplies) {
    Value y = fresh(a.shape());
    device_.run(floats::Combine{numbers(a), numbers(b), numbers(y), narrow(a.shape().size()),
                                narrow(b.shape().size()), multiplies});
    return y;
  }

  void attend(const floats::Attend& step) {
    ensure(step.shape.width <= floats::kWidestHead, "a head is too wide for the GPU");
    step.shape.queries == 1 && step.bias == nullptr ? device_.run(floats::Decode{step}) : device_.run(step);
  }

  FloatDevice& device_;
  const Weights& weights_;
  std::mutex mutex_;
  std::map<std::string, Held> held_;
  std::map<std::vector<double>, Block> frequencies_;
};

}  // namespace

std::unique_ptr<ReferenceEngine> make_gpu_engine(FloatDevice& device, const Weights& weights) {
  return std::make_unique<GpuEngine>(device, weights);
}

}  // namespace tercet
