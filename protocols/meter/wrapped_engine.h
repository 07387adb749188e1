#pragma once

#include <functional>

#include "protocols/engine.h"
#include "protocols/meter/meter.h"

namespace tercet {

/// Any engine, with each of its operations passed through one function.
class WrappedEngine final : public Engine {
 public:
  /// Is given the operator, the result's entry in the number plan if it has one, and the call itself.
  using Wrapper = std::function<Value(const char* operation, const std::string& name,
                                      const std::function<Value()>& call)>;

  WrappedEngine(Engine& inner, Wrapper wrapper) : inner_(inner), wrap_(std::move(wrapper)) {}

  /// Reports to `meter`, unless that is null.
  WrappedEngine(Engine& inner, Meter* meter)
      : WrappedEngine(inner, [meter](const char* operation, const std::string& name, const auto& call) {
          const Meter::Operation metered(meter, operation, name);
          return call();
        }) {
    overlaps_ = true;
  }

  /// A meter books operations that overlap under the first. Other wrappers see one at a time.
  void together(const std::vector<std::function<void()>>& tasks) override {
    overlaps_ ? inner_.together(tasks) : Engine::together(tasks);
  }

  Value embed(const Value& ids, const std::string& name) override {
    return wrap_("embed", name, [&] { return inner_.embed(ids, name); });
  }
  Value positions(const Value& ids, const std::string& name) override {
    return wrap_("embed", name, [&] { return inner_.positions(ids, name); });
  }
  Value linear(const Value& x, const std::string& name) override {
    return wrap_("linear", name, [&] { return inner_.linear(x, name); });
  }
  Value scale(const Value& x, const std::string& name) override {
    return wrap_("scale", name, [&] { return inner_.scale(x, name); });
  }
  Value add(const Value& a, const Value& b, const std::string& name) override {
    return wrap_("add", name, [&] { return inner_.add(a, b, name); });
  }
  Value norm(const Value& x, const NormOptions& options, const std::string& name) override {
    return wrap_("norm", name, [&] { return inner_.norm(x, options, name); });
  }
  Value activate(const Value& x, Activation activation, const std::string& name) override {
    return wrap_("activation", name, [&] { return inner_.activate(x, activation, name); });
  }
  Value attention(const Value& q, const Value& k, const Value& v, const AttentionOptions& options,
                  const std::string& name) override {
    return wrap_("attention", name, [&] { return inner_.attention(q, k, v, options, name); });
  }
  Value first_token(const Value& x) override {
    return wrap_("select", "", [&] { return inner_.first_token(x); });
  }
  Value mean(const Value& x, const Value& present, std::size_t first, const std::string& name) override {
    return wrap_("mean", name, [&] { return inner_.mean(x, present, first, name); });
  }
  Value clear_padding(const Value& x, const Value& present, const std::string& name) override {
    return wrap_("padding", name, [&] { return inner_.clear_padding(x, present, name); });
  }
  Value finish(const Value& x, const std::string& name) override {
    return wrap_("finish", name, [&] { return inner_.finish(x, name); });
  }
  Value multiply(const Value& a, const Value& b, const std::string& name) override {
    return wrap_("multiply", name, [&] { return inner_.multiply(a, b, name); });
  }
  Value rotate(const Value& x, const Rotation& rotation, std::span<const Stretch> stretches,
               const std::string& name) override {
    return wrap_("rotate", name, [&] { return inner_.rotate(x, rotation, stretches, name); });
  }
  Value causal_attention(const Value& q, const Value& k, const Value& v, const CausalOptions& options,
                         const std::string& name) override {
    return wrap_("attention", name, [&] { return inner_.causal_attention(q, k, v, options, name); });
  }
  Value take_tokens(const Value& x, std::span<const std::size_t> tokens) override {
    return wrap_("select", "", [&] { return inner_.take_tokens(x, tokens); });
  }

 private:
  Engine& inner_;
  Wrapper wrap_;
  bool overlaps_ = false;
};

}  // namespace tercet
