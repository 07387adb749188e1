#pragma once

// All that `bench op` knows of a protocol.

#include <functional>
#include <memory>

#include "models/card.h"
#include "net/peers.h"
#include "protocols/batch_share.h"
#include "protocols/engine.h"
#include "protocols/link_kind.h"

namespace tercet {

/// One party's engine, with its ways in and out.
class OpParty {
 public:
  virtual ~OpParty() = default;

  virtual Engine& engine() = 0;
  virtual Inputs input(const BatchShare& batch) = 0;
  virtual ResultShare deliver(const Value& finished) = 0;

  /// A token for each row.
  virtual ResultShare choose(const Value& logits, const Sampling& sampling) = 0;

  /// Runs `work` as in a request. All its messages have been sent, and its checks made, when this returns.
  virtual void run(const std::function<void()>& work) = 0;
};

/// `shares` are this party's, in the order of list_tensors().
std::unique_ptr<OpParty> make_op_party(Protocol protocol, Peers& peers, Device& device, LinkKind link,
                                       const ModelCard& card, std::vector<TensorShare> shares);

}  // namespace tercet
