#pragma once

#include <mutex>

#include "client/model_state.h"
#include "client/privacy/record_names.h"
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

  /// For the records that are added.
  [[nodiscard]] RecordEncoder encoder(const RunOptions& options) const;

  /// Asks the parties. With `create`, they draw the caller's key if it has none.
  [[nodiscard]] RecordNames names(bool create) const { return RecordNames(id_keys(trios(), *this, create)); }

  /// Sees to it, once, that local parties can run the model.
  void prepare_model();

  Client client;
  Tokenizer tokenizer;
  bool is_own = false;  ///< It came from create().

  std::mutex preparing;
  bool is_prepared = false;
};

/// Given each record in turn, it throws bad_input for those for which Collection::add() would refuse them
/// all. It must not outlive `collection`.
std::function<void(const Contribution&)> contribution_check(const Collection& collection,
                                                            const RunOptions& options);

}  // namespace tercet::sdk
