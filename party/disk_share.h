#pragma once

// Keeps one creator from filling a party's disk. Its models may take no more than they leave free, and so may
// its collections.

#include "party/collection/store.h"
#include "party/host.h"

namespace tercet {

/// The room for one upload. An admin's has no limit.
class UploadRoom {
 public:
  /// The model's present file does not count.
  UploadRoom(const Host& host, const rpc::ServerCall& call, const std::string& model,
             std::filesystem::path data_folder);

  /// Throws `refused` unless this much more may be written.
  void take(std::uint64_t bytes);

 private:
  const std::filesystem::path data_folder_;
  std::string creator_;  ///< Empty for an admin.
  std::uint64_t held_ = 0;
};

/// Throws `refused` unless the collection may grow by this much.
void require_room(const Host& host, collection::Store& store, const collection::Settings& growing,
                  std::uint64_t bytes);

}  // namespace tercet
