#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "client/cluster/refusals.h"
#include "core/descriptor.h"
#include "protocols/protocol.h"

namespace tercet {

/// The request ids of one call: a release, or the noised requests of a job. Each is noted under $TERCET_HOME
/// from before it can be charged until the call has all its answers. After a failure or a kill in between,
/// the same request within a day goes under that id, and gets what was paid for.
class PendingRelease {
 public:
  enum class Kind { release, noised };

  explicit PendingRelease(Kind kind) : kind_(kind) {}

  /// Drops a new id that cannot have been charged.
  ~PendingRelease();

  /// Starts the call's next request, under a random id.
  void begin();

  /// Notes its id, or takes up one that an earlier call left. `release` names all that the answer depends on.
  void note(const std::string& release);

  /// In place of those two, for an id that the caller chose.
  void adopt(const std::string& release, std::string request_id);

  /// Whether note() would take up an id. No other call can then take it.
  bool is_left(const std::string& release);

  /// Those that were left too long ago to be taken up, and are noted no more.
  [[nodiscard]] const std::vector<std::string>& expired_ids() const { return expired_ids_; }
  [[nodiscard]] const std::string& request_id() const { return request_id_; }
  [[nodiscard]] bool is_resumed() const { return is_resumed_; }
  [[nodiscard]] bool may_be_charged() const { return may_be_charged_; }

  /// Returns `attempt()`, and notes whether that may have been charged.
  auto send(Protocol protocol, const auto& attempt) {
    if (detects_cheating(protocol)) is_disposable_ = false;  // A refusal may be a cheater's, after the debit.
    const bool before = std::exchange(may_be_charged_, true);
    try {
      return attempt();
    } catch (const Error& error) {
      may_be_charged_ = before || may_have_acted(error);
      throw;
    }
  }

  /// For when the caller has all the answers.
  void forget() const;

 private:
  [[nodiscard]] std::filesystem::path folder() const;
  std::string take_left(const std::string& release);

  Kind kind_;
  std::string request_id_;
  bool is_disposable_ = false;
  bool is_resumed_ = false;
  bool may_be_charged_ = false;
  bool has_swept_ = false;
  std::vector<std::filesystem::path> notes_;
  std::vector<std::string> expired_ids_;
  Descriptor locks_;  ///< Keeps the same request in another process or thread from taking an id.
};

/// Ends an error's advice to repeat what may have been charged.
inline const char* what_a_repeat_costs(Protocol protocol) {
  return detects_cheating(protocol) ? "which is charged again only if its noise was drawn and then lost."
                                    : "which is not charged twice.";
}

}  // namespace tercet
