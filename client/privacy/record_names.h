#pragma once

// Between a contributor's ids and what the parties store. docs/formats.md has the forms, which never change.

#include "client/cluster/privacy_calls.h"
#include "tercet/privacy.h"

namespace tercet {

/// Two files may spell an accent differently, and that must not make two subjects of one person.
std::string composed(const std::string& subject);

class RecordNames {
 public:
  explicit RecordNames(IdKeys keys) : keys_(std::move(keys)) {}

  /// An id for each, from its subject, its text, and how many of the earlier ones have the same.
  [[nodiscard]] std::vector<std::string> derive(const std::vector<sdk::Contribution>& records) const;

  /// What the parties are sent with a record.
  [[nodiscard]] RecordName to_add(const sdk::Contribution& record) const;

  /// What the parties may have stored for these ids of the caller's. With `anyones`, also for those of other
  /// contributors, as far as the caller can tell.
  [[nodiscard]] std::vector<std::string> to_remove(const std::vector<std::string>& ids, bool anyones) const;

  /// The contributor's id, or `stored` itself if the caller has no key for it.
  [[nodiscard]] std::string reveal(const std::string& stored) const;

 private:
  [[nodiscard]] const Key& own() const;
  [[nodiscard]] std::vector<Key> all() const;

  IdKeys keys_;
};

}  // namespace tercet
