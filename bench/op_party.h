#pragma once

// All that `bench op` knows of a protocol.

#include <optional>

#include "models/card.h"
#include "models/tensors.h"
#include "protocols/masked/masked_engine.h"

namespace tercet {

/// One party's engine, with its ways in and out.
class OpParty {
 public:
  /// `shares` are this party's, in the order of list_tensors().
  OpParty(Peers& peers, Device& device, LinkKind link, const ModelCard& card, std::vector<TensorShare> shares)
      : session_(peers, device, agree_on_keys(peers, {}), link), engine_(session_, weights_, card.plan) {
    auto share = shares.begin();
    for (const TensorInfo& tensor : list_tensors(card))
      weights_.add(peers.self(), device, card.plan, std::exchange(*share++, {}), tensor.use);
  }

  DecoderEngine& engine() { return engine_; }
  Inputs input(const BatchShare& batch) { return engine_.input(batch); }
  ResultShare deliver(const Value& finished) { return engine_.deliver(finished); }

  /// A token for each row, by draws that no party knows.
  ResultShare choose(const Value& logits, const Sampling& sampling) {
    const masked::Masked tokens =
        engine_.sample(logits, sampling, session_.random_terms(logits.shape().rows()));
    return engine_.deliver(tokens, tokens.ring);
  }

  /// Runs `work` as in a request. All its messages have been sent when this returns.
  void run(const std::function<void()>& work) { session_.in_bulk(work); }

 private:
  masked::Session session_;
  masked::SharedWeights weights_;
  masked::MaskedEngine engine_;
};

}  // namespace tercet
