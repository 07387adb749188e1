#pragma once

#include <mutex>

#include "client/model_state.h"
#include "tercet/privacy.h"

namespace tercet::sdk {

struct Collection::State {
  State(Client opener, RemoteCollection opened)
      : client(std::move(opener)), remote(std::move(opened)), tokenizer(remote.card.tokenizer_files) {
    remote.protocol = Internals::of(client).chosen_protocol.value_or(remote.protocol);
  }

  [[nodiscard]] Cluster& cluster() const { return Internals::of(client).cluster(); }
  [[nodiscard]] const Reporter& reporter() const { return Internals::of(client).reporter; }

  /// Sees to it, once, that local parties can run the model.
  void prepare_model();

  Client client;
  RemoteCollection remote;
  Tokenizer tokenizer;

  std::mutex preparing;
  bool is_prepared = false;
};

}  // namespace tercet::sdk
