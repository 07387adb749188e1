#pragma once

#include "protocols/batch_share.h"
#include "protocols/engine.h"
#include "protocols/masked/session.h"
#include "protocols/masked/weights.h"

namespace tercet::masked {

/// One party's engine for one request under the masked protocol.
class MaskedEngine final : public Engine {
 public:
  MaskedEngine(Session& session, const SharedWeights& weights, const NumberPlan& plan)
      : session_(session), weights_(weights), plan_(plan) {}

  Inputs input(const BatchShare& batch);

  /// This party's share of a finished value, for the client. It is the only way out of this engine.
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
  Value first_token(const Value& x) override;
  Value mean(const Value& x, const Value& present, const std::string& name) override;
  Value clear_padding(const Value& x, const Value& present, const std::string& name) override;
  Value finish(const Value& x, const std::string& name) override;

 private:
  Operand operand(const Value& x, int ring);
  Terms reaching(const Value& x, int fraction, int ring);

  Session& session_;
  const SharedWeights& weights_;
  const NumberPlan& plan_;
};

}  // namespace tercet::masked
