#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>

#include "core/device.h"
#include "models/encoder.h"
#include "models/model.h"
#include "net/peers.h"
#include "protocols/batch_share.h"
#include "sharing/replicated.h"

namespace tercet {

/// The owner's side: rounds and splits each weight in the order of list_tensors(), and hands the three shares
/// to `deliver`.
void share_weights(const Model& model, const std::function<void(std::array<TensorShare, 3>)>& deliver);

/// One party's share of a model, resident on its device.
class SharedModel {
 public:
  /// Calls `next_tensor` until it returns nothing. Throws bad_input if the tensors do not match the card.
  SharedModel(ModelCard card, int party, const Device& device,
              const std::function<std::optional<TensorShare>()>& next_tensor);
  ~SharedModel();

  [[nodiscard]] const ModelCard& card() const;

  /// This party's part of one request under the `masked` protocol. Several may run at once.
  ///
  /// The first message agrees on fresh pair keys. It also confirms that all three parties have the same
  /// card, task, shape and `context` (which must name the session), and consistent shares of the weights
  /// and the input; if not, this throws `cheating`.
  [[nodiscard]] ResultShare run(Peers& peers, std::string_view context, Task task,
                                const BatchShare& batch) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tercet
