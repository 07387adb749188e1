#pragma once

#include <utility>

#include "net/session_channel.h"
#include "party/monitor/metrics.h"

namespace tercet {

/// Adds a session's bytes and rounds to a party's metrics as they pass.
class CountedChannel final : public SessionChannel {
 public:
  CountedChannel(std::unique_ptr<SessionChannel> inner, Metrics& metrics)
      : inner_(std::move(inner)), metrics_(metrics) {}

  void send(int to, SharedBytes message, std::uint32_t round) override {
    metrics_.add(Metrics::Total::peer_bytes, message.size);
    // A peer names the rounds, so one that lies must not be able to add more than one at a time.
    if (round > std::exchange(round_, round)) metrics_.add(Metrics::Total::rounds);
    inner_->send(to, std::move(message), round);
  }

  std::uint32_t receive(int from, std::span<std::byte> message) override {
    return inner_->receive(from, message);
  }
  void bundle(const std::function<void()>& sends) override { inner_->bundle(sends); }
  void throttle(int to) override { inner_->throttle(to); }
  void check() override { inner_->check(); }
  void finish() override { inner_->finish(); }
  Error abort(const std::exception& error) override { return inner_->abort(error); }

 private:
  const std::unique_ptr<SessionChannel> inner_;
  Metrics& metrics_;
  std::uint32_t round_ = 0;
};

}  // namespace tercet
