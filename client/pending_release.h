#pragma once

#include <filesystem>
#include <string>

#include "net/rpc/descriptor.h"

namespace tercet {

/// A release's request id, kept under $TERCET_HOME from before it can be charged until its answer has come.
/// If the process is stopped in between, the same release later goes under that id, and gets what was paid
/// for.
class PendingRelease {
 public:
  /// `release` names the collection and all the parameters. `request_id` is the caller's, or empty.
  PendingRelease(const std::string& release, std::string request_id);

  [[nodiscard]] const std::string& request_id() const { return request_id_; }
  [[nodiscard]] bool is_resumed() const { return is_resumed_; }

  /// For when the caller has the answer or the id, or nothing was charged.
  void forget() const;

 private:
  std::string request_id_;
  bool is_resumed_ = false;
  std::filesystem::path file_;
  Descriptor lock_;  ///< Keeps the same release in another process or thread from taking the id.
};

}  // namespace tercet
