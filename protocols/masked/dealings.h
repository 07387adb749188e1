#pragma once

// The helper's messages, sent ahead of the session that reads them.

#include <array>
#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "core/thread_pool.h"
#include "protocols/preprocessor.h"

namespace tercet::masked {

/// The channel of a helper that runs a session alone. It passes on all that it is given, in blocks, each
/// after 8 bytes that say how full it is.
class Dealer final : public Channel {
 public:
  explicit Dealer(Peers& peers) : peers_(peers) {}

  void send(int to, SharedBytes message, std::uint32_t round) override;
  std::uint32_t receive(int from, std::span<std::byte> message) override;
  void throttle(int /*to*/) override {}

  /// Sends each evaluator its last block, which is the only one that is not full.
  void finish();

 private:
  void send_block(int to);

  Peers& peers_;
  std::array<std::vector<std::byte>, 2> blocks_;
};

/// All that a Dealer sent one evaluator.
class Dealings {
 public:
  Dealings(Peers& peers, const BlockSource& source);

  /// Fills `message` with the next bytes, which are then gone. Throws if there are too few. One thread
  /// would spend a tenth of a request on this copy.
  void take(std::span<std::byte> message, ThreadPool& threads);

  [[nodiscard]] bool empty() const { return left_ == 0; }

 private:
  std::deque<std::shared_ptr<std::byte>> blocks_;
  std::size_t offset_ = 0;  // In the first block.
  std::size_t left_ = 0;
};

}  // namespace tercet::masked
