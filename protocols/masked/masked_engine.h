#pragma once

#include <map>

#include "protocols/batch_share.h"
#include "protocols/engine.h"
#include "protocols/masked/result_rings.h"
#include "protocols/masked/session.h"
#include "protocols/masked/slots.h"
#include "protocols/masked/weights.h"

namespace tercet::masked {

/// A batch after its lookups, as terms of which the helper's are all zero. From here on, nothing that the
/// helper computes depends on the input.
struct HeldInputs {
  Shape shape;
  std::map<std::string, Terms> rows;  ///< By the name that embed() is given.
  Terms lengths;
};

/// One party's engine under the masked protocol.
class MaskedEngine final : public Engine {
 public:
  MaskedEngine(Session& session, const SharedWeights& weights, const NumberPlan& plan,
               const ResultRings& rings)
      : session_(session), weights_(weights), plan_(plan), rings_(rings) {}

  [[nodiscard]] Session& session() const { return session_; }

  /// From this party's terms of the words of a BatchShare.
  Inputs input(const Buffer& words, const Shape& shape);

  /// Looks the ids up in the first of `tables`, and the type ids in any second, and hands the rows over.
  HeldInputs hold(const BatchShare& batch, std::span<const std::string> tables);

  /// What hold() gives the helper, whatever the batch.
  HeldInputs hold_nothing(const Shape& shape, std::span<const std::string> tables);

  /// Goes on from hold(), which may have run in another session. embed() then gives the rows that are held.
  Inputs resume(HeldInputs held);

  /// Shared words as the ids of one step.
  [[nodiscard]] Value ids(const Terms& words) const;

  /// BackendRun::place().
  void place(const Terms& positions, std::size_t slots) { angles_.place(session_, positions, slots); }

  /// The next token for each row of `logits`. See masked::sample().
  Masked sample(const Value& logits, const Sampling& sampling, const Terms& draws);

  /// A padding mask that hides nothing.
  Value all_present(const Shape& shape);

  /// What `change` makes of a norm's rows, which must be such rows again.
  Value replace(const Value& normed, const std::function<Operand(const Operand&)>& change);

  /// A finished value in the full ring, to be stored or noised. It stays shared.
  Terms keep(const Value& finished);

  /// This party's share of a finished value, or of sampled tokens, for a client. Beside
  /// privacy::MaskedCurator::noised(), these are the only ways out of this engine.
  ResultShare deliver(const Value& finished);
  ResultShare deliver(const Terms& opened, int bits);

  void together(const std::vector<std::function<void()>>& tasks) override { session_.together(tasks); }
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
  [[nodiscard]] Value wrap(const Shape& shape, Terms share, const Format& format,
                           SharedBytes coming = {}) const;
  [[nodiscard]] Terms share_of(const Value& x) const;
  [[nodiscard]] Session::OnHost place_for(std::size_t size) const;
  Operand operand(const Value& x, int ring);
  Terms reaching(const Value& x, int fraction, int ring);
  Terms reaching(const Value& x, const Format& format);
  Terms layer_input(const Value& x, const std::string& name);

  Session& session_;
  const SharedWeights& weights_;
  const NumberPlan& plan_;
  const ResultRings& rings_;
  std::map<std::string, Terms> held_rows_;
  SecretAngles angles_;
};

}  // namespace tercet::masked
