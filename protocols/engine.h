#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "protocols/operations.h"

namespace tercet {

struct Shape {
  std::size_t records = 0;
  std::size_t tokens = 0;
  std::size_t width = 0;

  [[nodiscard]] std::size_t rows() const { return records * tokens; }
  [[nodiscard]] std::size_t size() const { return rows() * width; }
  [[nodiscard]] Shape with_width(std::size_t other) const { return {records, tokens, other}; }
  [[nodiscard]] Shape pooled() const { return {records, 1, width}; }

  bool operator==(const Shape&) const = default;
};

/// A tensor that only the engine that made it can read. Its shape is public.
class Value {
 public:
  template <class Data>
  static Value of(Shape shape, Data data) {
    return {shape, std::make_shared<const Holder<Data>>(std::move(data))};
  }

  [[nodiscard]] const Shape& shape() const { return shape_; }

  /// Throws std::bad_cast if this value holds something else.
  template <class Data>
  [[nodiscard]] const Data& as() const {
    return dynamic_cast<const Holder<Data>&>(*content_).data;
  }

 private:
  struct Content {
    virtual ~Content() = default;
  };

  template <class Data>
  struct Holder final : Content {
    explicit Holder(Data held) : data(std::move(held)) {}
    Data data;
  };

  Value(Shape shape, std::shared_ptr<const Content> content) : shape_(shape), content_(std::move(content)) {}

  Shape shape_;
  std::shared_ptr<const Content> content_;
};

/// A batch as an engine holds it. Each is [records, tokens, 1]. `present` is 1 for a token and 0 for
/// padding.
struct Inputs {
  Value ids;
  Value type_ids;
  Value present;
  std::size_t pooled_from = 0;  ///< As TokenBatch's.
};

struct NormOptions {
  double epsilon = 0;
  double length = 0;      ///< Of each row of the result.
  std::size_t parts = 1;  ///< A token's columns are this many rows, such as one for each head.
};

struct AttentionOptions {
  std::size_t heads = 0;
  Value present;  ///< Which keys count.

  /// If not 0, each score gains an entry of `name`.bias, which is [heads, 2 · reach + 1]. See
  /// offset_column().
  std::size_t reach = 0;
};

/// The keys and values of one sequence's earlier tokens. Each engine has its own kind.
class SequenceCache {
 public:
  virtual ~SequenceCache() = default;
};

/// The tokens that one sequence adds in a step of a decoder, which take its slots from `first` on. A
/// step's tensors are [1, tokens, width], with the stretches one after another.
struct Stretch {
  SequenceCache* cache = nullptr;
  std::size_t first = 0;
  std::size_t count = 0;
};

struct CausalOptions {
  std::size_t heads = 0;
  std::size_t key_heads = 0;
  std::size_t layer = 0;
  std::span<const Stretch> stretches;
};

/// The operations that a model's graph is made of. An engine computes them in cleartext, on shares,
/// or on bounds. Nothing here depends on how a secure engine shares a value, and no operation reveals
/// one: each engine has its own way in and out.
///
/// `name` is the result's entry in the number plan, and the prefix of the operation's weights.
class Engine {
 public:
  virtual ~Engine() = default;

  /// Runs tasks that need nothing of each other. On shares, they may take the same rounds.
  virtual void together(const std::vector<std::function<void()>>& tasks) {
    for (const auto& task : tasks) task();
  }

  /// The rows of `name`.weight that `ids` select.
  virtual Value embed(const Value& ids, const std::string& name) = 0;

  /// Row t of `name`.weight for each token t of a batch shaped like `ids`.
  virtual Value positions(const Value& ids, const std::string& name) = 0;

  /// x · `name`.weightᵀ, plus `name`.bias if the model has it.
  virtual Value linear(const Value& x, const std::string& name) = 0;

  /// x ⊙ `name`.gain + `name`.bias. Where the model has `name`.centre, each row's dot product with that
  /// is subtracted from the row.
  virtual Value scale(const Value& x, const std::string& name) = 0;

  virtual Value add(const Value& a, const Value& b, const std::string& name) = 0;

  /// length · x / sqrt(|x|² + width · epsilon), for each row x.
  virtual Value norm(const Value& x, const NormOptions& options, const std::string& name) = 0;

  virtual Value activate(const Value& x, Activation activation, const std::string& name) = 0;

  /// For each head, the mean of the values weighted by 2^(q·k). The queries carry softmax's usual
  /// factors, and may be fewer than the keys.
  virtual Value attention(const Value& q, const Value& k, const Value& v, const AttentionOptions& options,
                          const std::string& name) = 0;

  virtual Value first_token(const Value& x) = 0;

  /// The mean of each record's tokens from `first` on. That one counts even if it is padding, so that no
  /// length can make the mean empty.
  virtual Value mean(const Value& x, const Value& present, std::size_t first, const std::string& name) = 0;

  /// Zeroes the rows of padding.
  virtual Value clear_padding(const Value& x, const Value& present, const std::string& name) = 0;

  /// Rounds to the format in which a result is delivered.
  virtual Value finish(const Value& x, const std::string& name) = 0;

  /// a ⊙ b.
  virtual Value multiply(const Value& a, const Value& b, const std::string& name) = 0;

  /// Turns each head of each token by the token's slot.
  virtual Value rotate(const Value& x, const Rotation& rotation, std::span<const Stretch> stretches,
                       const std::string& name) = 0;

  /// Adds k and v to their sequences' caches. Then as attention(), where each token sees the slots of
  /// its sequence up to its own.
  virtual Value causal_attention(const Value& q, const Value& k, const Value& v, const CausalOptions& options,
                                 const std::string& name) = 0;

  /// Some of the tokens of a step.
  virtual Value take_tokens(const Value& x, std::span<const std::size_t> tokens) = 0;
};

}  // namespace tercet
