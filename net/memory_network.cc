#include "net/memory_network.h"

#include <algorithm>

#include "core/error.h"

namespace tercet {

class MemoryNetwork::End final : public Channel {
 public:
  End(MemoryNetwork& network, int self) : network_(network), self_(self) {}

  void send(int to, SharedBytes message, std::uint32_t round) override {
    const auto lock = wait_until([] { return true; });
    Link& link = network_.links_.at(self_).at(to);
    link.backlog += message.size;
    link.messages.emplace_back(std::move(message), round);
    network_.changed_.notify_all();
  }

  std::uint32_t receive(int from, std::span<std::byte> message) override {
    Link& link = network_.links_.at(from).at(self_);
    auto lock = wait_until([&] { return !link.messages.empty(); });
    const auto [bytes, round] = std::move(link.messages.front());
    link.messages.pop_front();
    link.backlog -= bytes.size;
    network_.changed_.notify_all();
    lock.unlock();
    if (bytes.size != message.size()) {
      fail(ErrorKind::cheating, "party ", from, " sent ", bytes.size, " bytes where ", message.size(),
           " were expected");
    }
    std::copy_n(bytes.data.get(), bytes.size, message.data());
    return round;
  }

  void throttle(int to) override {
    constexpr std::size_t kBacklog = std::size_t{64} << 20;
    wait_until([&] { return network_.links_.at(self_).at(to).backlog <= kBacklog; });
  }

 private:
  template <class Condition>
  std::unique_lock<std::mutex> wait_until(Condition condition) {
    std::unique_lock lock(network_.mutex_);
    network_.changed_.wait(lock, [&] { return network_.closed_ || condition(); });
    if (network_.closed_) fail(ErrorKind::unavailable, "another party has left the session");
    return lock;
  }

  MemoryNetwork& network_;
  int self_;
};

MemoryNetwork::MemoryNetwork() {
  for (int party = 0; party < kParties; ++party) channels_.at(party) = std::make_unique<End>(*this, party);
}

void MemoryNetwork::close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  changed_.notify_all();
}

}  // namespace tercet
