#pragma once

#include "protocols/clear/reference_engine.h"

namespace tercet {

/// A float engine, for a subclass to watch or alter some of its operations.
class WatchedEngine : public Engine {
 public:
  explicit WatchedEngine(ReferenceEngine& clear) : clear_(clear) {}

  /// For its ways in and out.
  [[nodiscard]] const ReferenceEngine& clear() const { return clear_; }

  Value embed(const Value& ids, const std::string& name) override { return clear_.embed(ids, name); }
  Value positions(const Value& ids, const std::string& name) override { return clear_.positions(ids, name); }
  Value linear(const Value& x, const std::string& name) override { return clear_.linear(x, name); }
  Value scale(const Value& x, const std::string& name) override { return clear_.scale(x, name); }
  Value add(const Value& a, const Value& b, const std::string& name) override {
    return clear_.add(a, b, name);
  }
  Value norm(const Value& x, const NormOptions& options, const std::string& name) override {
    return clear_.norm(x, options, name);
  }
  Value activate(const Value& x, Activation activation, const std::string& name) override {
    return clear_.activate(x, activation, name);
  }
  Value attention(const Value& q, const Value& k, const Value& v, const AttentionOptions& options,
                  const std::string& name) override {
    return clear_.attention(q, k, v, options, name);
  }
  Value first_token(const Value& x) override { return clear_.first_token(x); }
  Value mean(const Value& x, const Value& present, std::size_t first, const std::string& name) override {
    return clear_.mean(x, present, first, name);
  }
  Value clear_padding(const Value& x, const Value& present, const std::string& name) override {
    return clear_.clear_padding(x, present, name);
  }
  Value finish(const Value& x, const std::string& name) override { return clear_.finish(x, name); }
  Value multiply(const Value& a, const Value& b, const std::string& name) override {
    return clear_.multiply(a, b, name);
  }
  Value rotate(const Value& x, const Rotation& rotation, std::span<const Stretch> stretches,
               const std::string& name) override {
    return clear_.rotate(x, rotation, stretches, name);
  }
  Value causal_attention(const Value& q, const Value& k, const Value& v, const CausalOptions& options,
                         const std::string& name) override {
    return clear_.causal_attention(q, k, v, options, name);
  }
  Value take_tokens(const Value& x, std::span<const std::size_t> tokens) override {
    return clear_.take_tokens(x, tokens);
  }

 private:
  ReferenceEngine& clear_;
};

}  // namespace tercet
