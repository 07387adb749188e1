#pragma once

#include <map>

#include "protocols/engine.h"
#include "protocols/exact/maths/rounding.h"
#include "protocols/exact/maths/slots.h"
#include "protocols/weights.h"

namespace tercet::exact {

/// A party's shares of a model's weights, or the weights themselves. A table is held transposed.
struct SharedWeights {
  struct Entry {
    Number values;
    std::size_t rows = 0;
    std::size_t columns = 0;
  };

  std::map<std::string, Entry> entries;
  std::map<std::string, PublicMatrix> known;  ///< Public matrices and tables, which have no entry.
  std::map<std::string, Integers> numbers;    ///< The other public weights, which have one.

  void add(Device& device, const std::string& name, Entry entry, WeightUse use);
};

/// One party's engine under `replicated`, `aby3` or `bgw`, or the cleartext one that gives the same bits.
class ExactEngine final : public Engine {
 public:
  ExactEngine(Scheme& scheme, const SharedWeights& weights, const NumberPlan& plan);

  [[nodiscard]] Scheme& scheme() const { return scheme_; }

  /// From the words of a BatchShare, which Scheme::input() has taken.
  Inputs input(const Number& words, std::size_t records, std::size_t tokens);

  /// Numbers of scheme.ring() as the ids of one step.
  static Value ids(const Number& words);

  /// BackendRun::place().
  void place(const Number& positions, std::size_t slots) { angles_.place(positions, slots); }

  /// A padding mask that hides nothing.
  Value all_present(const Shape& shape);

  /// What a tensor holds, and back.
  static const Fixed& content(const Value& x) { return x.as<Fixed>(); }
  static Value wrap(const Shape& shape, Fixed x);

  /// The ring in which operations leave what a product will read.
  [[nodiscard]] int operand_ring() const { return operand_ring_; }

  /// This party's share of a finished value, for a client.
  ResultShare deliver(const Value& finished);

  Value embed(const Value& ids, const std::string& name) override;
  Value positions(const Value& ids, const std::string& name) override;
  Value linear(const Value& x, const std::string& name) override;
  Value scale(const Value& x, const std::string& name) override;
  Value add(const Value& a, const Value& b, const std::string& name) override;
  Value norm(const Value& x, const NormOptions& options, const std::string& name) override;
  Value activate(const Value& x, Activation activation, const std::string& name) override;
  Value attention(const Value& q, const Value& k, const Value& v, const AttentionOptions& options,
                  const std::string& name) override;
  Value multiply(const Value& a, const Value& b, const std::string& name) override;
  Value rotate(const Value& x, const Rotation& rotation, std::span<const Stretch> stretches,
               const std::string& name) override;
  Value causal_attention(const Value& q, const Value& k, const Value& v, const CausalOptions& options,
                         const std::string& name) override;
  Value take_tokens(const Value& x, std::span<const std::size_t> tokens) override;
  Value first_token(const Value& x) override;
  Value mean(const Value& x, const Value& present, std::size_t first, const std::string& name) override;
  Value clear_padding(const Value& x, const Value& present, const std::string& name) override;
  Value finish(const Value& x, const std::string& name) override;

 private:
  [[nodiscard]] const Number& weight(const std::string& name) const {
    return weights_.entries.at(name).values;
  }
  Number times_weight(const Number& rows, const std::string& name, int ring);
  Number dots_with_weight(const Number& rows, const std::string& name, int ring);
  Value result(const Shape& shape, Number number, const Format& format);

  Scheme& scheme_;
  const SharedWeights& weights_;
  const NumberPlan& plan_;
  int operand_ring_ = 0;
  SecretAngles angles_;
};

/// The first tensor of a plan that is too wide for bgw's field, or an empty name.
std::string too_wide_for_field(const NumberPlan& plan);

}  // namespace tercet::exact
