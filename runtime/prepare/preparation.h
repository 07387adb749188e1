#pragma once

#include <string>

#include "protocols/preprocessor.h"
#include "runtime/encode/shared_model.h"

namespace tercet {

/// With the model, all that decides which steps a request to an encoder runs.
struct RequestShape {
  Task task = Task::embed;
  int records = 0;
  int tokens = 0;

  bool operator==(const RequestShape&) const = default;
};

/// One party's part of the preprocessing for one request to an encoder. It cannot be copied, and serve()
/// destroys the one that it takes. docs/protocols.md has the argument.
class Preparation {
 public:
  static constexpr std::size_t kIdBytes = 32;

  /// Gives up the preparation with this id, or at party 0, where the id is empty, any that suits the request.
  /// Null if there is none.
  using Take = std::function<std::unique_ptr<Preparation>(std::string_view id)>;

  struct Outcome {
    ResultShare share;
    Traffic traffic;  ///< If prepared, all that was sent ahead is offline, and all the rest online.
    bool prepared = false;
  };

  /// Agrees on fresh keys, and does what the backend can do ahead. Throws `cheating` unless all three
  /// have the same model, shape and `id`. `peers` must serve nothing else.
  Preparation(const SharedModel& model, Peers& peers, std::string id, const RequestShape& shape,
              const BlockSource& blocks);

  /// SharedModel::run(), from a preparation if all three have the one that party 0 takes. If it takes none,
  /// the messages are those of run(). `take` is called at most once. With a `meter`, `peers` must be its own.
  [[nodiscard]] static Outcome serve(const SharedModel& model, Peers& peers, std::string_view context,
                                     Task task, const BatchShare& batch, const Take& take,
                                     Meter* meter = nullptr);

 private:
  std::string id_;
  Agenda agenda_;  ///< What its handshake confirmed.
  std::unique_ptr<Preprocessed> held_;
  std::uint64_t sent_bytes_ = 0;
};

}  // namespace tercet
