#pragma once

#include <mutex>

#include "client/model_state.h"
#include "client/trios/collections.h"
#include "tercet/privacy.h"

namespace tercet::sdk {

struct Collection::State : HomedCollection {
  State(Client opener, HomedCollection opened)
      : HomedCollection(std::move(opened)),
        client(std::move(opener)),
        tokenizer(remote.card.tokenizer_files) {
    remote.protocol = Internals::of(client).chosen_protocol.value_or(remote.protocol);
  }

  [[nodiscard]] Trios& trios() const { return Internals::of(client).trios(); }
  [[nodiscard]] const Reporter& reporter() const { return Internals::of(client).reporter; }

  /// Sees to it, once, that local parties can run the model.
  void prepare_model();

  Client client;
  Tokenizer tokenizer;

  std::mutex preparing;
  bool is_prepared = false;
};

}  // namespace tercet::sdk
