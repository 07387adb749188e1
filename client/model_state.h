#pragma once

#include "client/encode/pipeline.h"
#include "runtime/encode/clear_model.h"
#include "tercet/client.h"

namespace tercet::sdk {

struct Model::State : Pipeline {
  using Pipeline::Pipeline;
};

struct Client::State {
  Reporter reporter;
  std::shared_ptr<Parties> parties;  ///< Null for a clear client.
  tercet::ClearEngine engine = tercet::ClearEngine::floating;
  std::optional<tercet::Protocol> chosen_protocol;
  DeviceChoice clear_device = DeviceChoice::cpu;
  WeightKind weights = WeightKind::secret;  ///< Of the checkpoints that it opens.

  [[nodiscard]] tercet::Protocol protocol() const {
    return chosen_protocol.value_or(tercet::Protocol::masked);
  }

  [[nodiscard]] bool is_remote() const { return parties && !parties->is_local(); }

  /// Throws bad_input for a clear client.
  [[nodiscard]] Trios& trios() const;

  [[nodiscard]] std::unique_ptr<Runner> make_runner(const std::string& model) const;

  /// What the parties call `model`. Local ones are given a checkpoint first, which settles its name.
  [[nodiscard]] std::string name_at_parties(const std::string& model, bool for_noise = false) const;

  /// Client::share(). Any `policy` is set once the parties have accepted the model, and before they serve it.
  ShareReport share(const std::string& checkpoint, const std::string& name, const ShareOptions& options,
                    const std::optional<tercet::Policy>& policy) const;
};

/// For the parts of the SDK that are not members of these classes.
struct Internals {
  using ClientState = Client::State;

  static const ClientState& of(const Client& client) { return *client.state_; }
  static const Pipeline& of(const Model& model) { return *model.state_; }
  static const auto& state_of(const auto& collection) { return *collection.state_; }
};

/// The first throws bad_input for a value that is none of the enumeration's.
tercet::Protocol from_sdk(Protocol protocol);
Protocol to_sdk(tercet::Protocol protocol);

inline WeightKind weight_kind(bool is_public) {
  return is_public ? WeightKind::published : WeightKind::secret;
}

/// A card in the SDK's terms.
ModelInfo describe(const ModelCard& card);

std::vector<std::int32_t> token_ids(const Tokenizer& tokenizer, std::string_view text,
                                    const TokenizeOptions& options);

}  // namespace tercet::sdk
