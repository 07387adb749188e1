#pragma once

// Keeps one creator from filling a party's disk. Its models may take no more than they leave free, and so may
// its collections.

#include <map>
#include <mutex>

#include "party/collection/store.h"
#include "party/serve/party_context.h"

namespace tercet {

/// What each creator's unfinished uploads have written so far.
struct UploadsUnderWay {
  std::mutex mutex;
  std::map<std::string, std::uint64_t> bytes;
};

/// The room for one upload. An admin's has no limit.
class UploadRoom {
 public:
  /// The model's present file does not count.
  UploadRoom(const PartyContext& context, const rpc::ServerCall& call, const std::string& model,
             std::filesystem::path data_folder, UploadsUnderWay& uploads);
  UploadRoom(const UploadRoom&) = delete;
  UploadRoom& operator=(const UploadRoom&) = delete;
  ~UploadRoom();

  /// Throws `refused` unless this much more may be written.
  void take(std::uint64_t bytes);

 private:
  const std::filesystem::path data_folder_;
  UploadsUnderWay& uploads_;
  std::string creator_;  ///< Empty for an admin.
  std::uint64_t held_ = 0;
  std::uint64_t taken_ = 0;
};

/// Throws `refused` unless the creator's collections may grow by this much.
void require_room(const PartyContext& context, collection::Store& store, const std::string& creator,
                  std::uint64_t bytes);

}  // namespace tercet
