#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>

#include "core/device.h"
#include "models/graph/forward.h"
#include "models/model.h"
#include "net/peers.h"
#include "privacy/computation.h"
#include "protocols/batch_share.h"
#include "protocols/link_kind.h"
#include "protocols/protocol.h"
#include "runtime/collect/noised.h"
#include "runtime/generate/sequence.h"

namespace tercet {

class LoadedModel;
class Meter;
struct RunSetup;

/// Throws bad_input, naming the tensor, if the plan is too wide for the protocol.
void check_protocol_fits(const ModelCard& card, Protocol protocol);

/// One party's share of a model for one protocol, resident on its device.
class SharedModel {
 public:
  /// Calls `next_tensor` until it returns nothing. Throws bad_input if the tensors do not match the card.
  /// They must be shares modulo weight_modulus().
  SharedModel(ModelCard card, int party, const Device& device,
              const std::function<std::optional<TensorShare>()>& next_tensor, LinkKind link = LinkKind::lan,
              Protocol protocol = Protocol::masked);
  ~SharedModel();

  [[nodiscard]] const ModelCard& card() const { return card_; }
  [[nodiscard]] Protocol protocol() const { return protocol_; }
  [[nodiscard]] LinkKind link() const { return link_; }
  [[nodiscard]] const LoadedModel& loaded() const { return *loaded_; }

  /// Where its weights lie. Whatever reads them must run on a fork of this.
  [[nodiscard]] const Device& device() const { return *device_; }

  /// This party's part of one request. Several may run at once.
  ///
  /// The first message agrees on fresh pair keys. It also confirms that all three parties have the same
  /// card, task, shape and `context` (which must name the session), and consistent shares of the weights
  /// and the input; if not, this throws `cheating`. With a `meter`, `peers` must be its own.
  [[nodiscard]] ResultShare run(Peers& peers, std::string_view context, Task task, const BatchShare& batch,
                                Meter* meter = nullptr) const;

  /// The same request with a noised result, for privacy::release(). This model must outlive it. Throws
  /// bad_input as plan_release() does.
  [[nodiscard]] privacy::Computation noised(Task task, BatchShare batch, const privacy::Query& query) const;

  /// Runs the model on records for a collection, and gives this party's shares of what `layout` keeps.
  /// Nothing is opened. It confirms what run() does, and the layout.
  [[nodiscard]] RecordShares contribute(Peers& peers, std::string_view context, const RecordLayout& layout,
                                        const BatchShare& batch) const;

  /// What the parties agree on before `request`. The second throws bad_input as check_request() does.
  [[nodiscard]] Agenda agenda(std::string_view request, const ReplicatedShare& input = {}) const;
  [[nodiscard]] Agenda agenda(std::string_view context, Task task, const BatchShare& batch) const;

  /// For a run of loaded(), with a queue of its own.
  [[nodiscard]] RunSetup setup(Peers& peers, const PairKeys& keys, Meter* meter = nullptr) const;

  /// Checks in one round that all three parties were sent the same request to a decoder, and consistent
  /// shares. Throws `cheating` if not, but perhaps at only two of them: a party cannot see a fault in the
  /// component that it lacks.
  void confirm(Peers& peers, std::string_view context, const PromptShare& prompt) const;

 private:
  ModelCard card_;
  std::unique_ptr<Device> device_;
  LinkKind link_;
  Protocol protocol_;
  std::unique_ptr<LoadedModel> loaded_;
  std::string card_digest_;
  std::array<Digest, 2> weight_digests_{};
};

}  // namespace tercet
