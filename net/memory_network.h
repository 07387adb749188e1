#pragma once

#include <array>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>

#include "net/channel.h"

namespace tercet {

/// Three channels joined in memory, for parties that are threads of one process.
class MemoryNetwork {
 public:
  MemoryNetwork();

  Channel& channel(int party) { return *channels_.at(party); }

  /// Makes every waiting and later call throw `unavailable`.
  void close();

 private:
  class End;
  struct Link {
    std::deque<std::pair<SharedBytes, std::uint32_t>> messages;
    std::size_t backlog = 0;
  };

  std::mutex mutex_;
  std::condition_variable changed_;
  bool closed_ = false;
  std::array<std::array<Link, kParties>, kParties> links_;  // [from][to]
  std::array<std::unique_ptr<Channel>, kParties> channels_;
};

}  // namespace tercet
