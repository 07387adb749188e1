#pragma once

#include <span>

#include "protocols/engine.h"

namespace tercet {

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

/// The operations that decoders need besides.
class DecoderEngine : public Engine {
 public:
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
