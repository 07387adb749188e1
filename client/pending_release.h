#pragma once

#include <filesystem>
#include <string>
#include <utility>

#include "client/cluster/refusals.h"
#include "net/rpc/descriptor.h"
#include "protocols/protocol.h"

namespace tercet {

/// The request id of a release or a noised request, kept under $TERCET_HOME from before it can be charged
/// until its answer has been delivered. After a failure or a kill in between, the same release later goes
/// under that id, and gets what was paid for.
class PendingRelease {
 public:
  /// `release` names all that the answer depends on. `request_id` is the caller's, or empty.
  explicit PendingRelease(const std::string& release, std::string request_id = {});

  /// Drops a new id that cannot have been charged.
  ~PendingRelease();

  /// Whether an earlier call has left an id for this release.
  static bool is_left(const std::string& release);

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

  /// For when the caller has the answer.
  void forget() const;

 private:
  std::string request_id_;
  bool is_disposable_ = false;
  bool is_resumed_ = false;
  bool may_be_charged_ = false;
  std::filesystem::path file_;
  Descriptor lock_;  ///< Keeps the same release in another process or thread from taking the id.
};

/// Ends an error's advice to repeat what may have been charged.
inline const char* what_a_repeat_costs(Protocol protocol) {
  return detects_cheating(protocol) ? "which is charged again only if its noise was drawn and then lost."
                                    : "which is not charged twice.";
}

}  // namespace tercet
