#pragma once

#include <chrono>
#include <list>
#include <string>

#include "client/generate/predecessors.h"

namespace tercet::gateway {

/// Holds back a request that seems to answer a reply, until the parties have seen that reply end. A request
/// on the same connection waits anyway, since it has the same thread. This is for callers that connect anew.
/// Thread-safe.
class Followers {
 public:
  /// One request for replies, on this thread.
  class Turn {
   public:
    /// Waits for any reply that `texts` go on from, and on a new connection for one that has only just ended.
    Turn(Followers& followers, const std::vector<std::string>& texts);
    ~Turn() { end(); }

    /// Call it before the caller can have the end of the answer.
    void end();

    std::vector<std::string> replies;

   private:
    Followers* followers_;
    std::string prompt_;  ///< The last of its texts.
  };

 private:
  struct Ended {
    std::shared_ptr<Predecessors> requests;
    std::string prompt;
    std::vector<std::string> replies;
    std::chrono::steady_clock::time_point time;
    bool is_followed = false;
  };

  std::mutex mutex_;
  std::list<Ended> ended_;
};

}  // namespace tercet::gateway
