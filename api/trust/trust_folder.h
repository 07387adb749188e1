#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "net/rpc/trust.h"

namespace tercet {

inline constexpr const char* kRosterFile = "roster.toml";

/// Where the commands keep the certificates that are pinned for a party.
std::string pin_file(int party);

/// Within one folder. Returns once the new name is on the disk.
void move_file(const std::filesystem::path& from, const std::filesystem::path& to);

/// Makes or replaces a file in one step, with the owner and the permissions of `like`. `check` is given the
/// draft, and may throw.
void replace_file(const std::filesystem::path& path, std::string_view content,
                  const std::filesystem::path& like,
                  const std::function<void(const std::filesystem::path&)>& check = {});

/// A party's or a client's configuration and the files that it names, locked for changes. It need not be
/// complete, and its certificates need not be valid. Each change leaves a state that a running party can use.
class TrustFolder {
 public:
  /// `path` is a party.toml, a client's file, or a folder with one. Throws bad_input.
  explicit TrustFolder(const std::filesystem::path& path);

  [[nodiscard]] const std::filesystem::path& file() const { return file_; }

  /// Absent for a client.
  [[nodiscard]] std::optional<int> party() const { return party_; }
  [[nodiscard]] const std::filesystem::path& certificate() const { return certificate_; }
  [[nodiscard]] const std::filesystem::path& key() const { return key_; }

  /// Without the key. A party that is not pinned yet has an empty `trust`.
  [[nodiscard]] const rpc::Trust& trust() const { return trust_; }

  void write_roster(const rpc::Roster& roster);

  /// Gives that party a trust file of its own, unless it has one.
  void write_endpoint(const rpc::Endpoint& endpoint);

 private:
  std::filesystem::path file_;
  Descriptor lock_;
  std::optional<int> party_;
  std::filesystem::path certificate_;
  std::filesystem::path key_;
  std::optional<std::filesystem::path> roster_;
  rpc::Trust trust_;
};

}  // namespace tercet
