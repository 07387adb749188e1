#pragma once

// Metering by decorators of Peers, Device and Engine, so that no protocol knows of it.

#include <chrono>
#include <memory>
#include <string_view>

#include "core/device.h"
#include "core/queue_stamp.h"
#include "protocols/meter/readings.h"

namespace tercet {

/// One party's record of one session, for the thread that runs it.
class Meter final : private Channel {
 public:
  Meter(Peers& peers, Metering metering);
  Meter(const Meter&) = delete;
  Meter& operator=(const Meter&) = delete;

  /// To be used in place of those given.
  [[nodiscard]] Peers& peers() { return watched_; }

  /// Forgets what was recorded, and goes on with `metering`. This and take() are for between operators.
  void restart(Metering metering);

  /// What was recorded since the start. It then stops.
  Readings take();

  /// `queue`, reporting to `meter` unless that is null.
  static std::unique_ptr<Device> watch(Meter* meter, std::unique_ptr<Device> queue);

  /// Charges what happens while it lasts to an operator. Of those that overlap, the first counts.
  class Operation {
   public:
    Operation(Meter* meter, const char* name, std::string_view tensor = {});
    Operation(const Operation&) = delete;
    Operation& operator=(const Operation&) = delete;
    ~Operation();

   private:
    Meter* meter_;
  };

 private:
  class Queue;

  /// One end of a span on a card, and when the host asked for it.
  struct Stamp {
    std::int64_t asked = 0;
    std::unique_ptr<QueueStamp> reached;
    std::size_t span = 0;
    std::int64_t Span::*edge = nullptr;
  };

  void send(int to, SharedBytes message, std::uint32_t round) override;
  std::uint32_t receive(int from, std::span<std::byte> message) override;
  void bundle(const std::function<void()>& sends) override { peers_.bundle(sends); }
  void throttle(int to) override;

  [[nodiscard]] std::int64_t now() const;
  [[nodiscard]] bool tracing() const;
  void turn_to(const char* name);
  void record(Span span);
  void waited(double Usage::*seconds, Span span);
  void resolve_stamps();

  Peers& peers_;
  Peers watched_;
  const std::chrono::nanoseconds epoch_;  ///< Of the steady clock.
  std::uint64_t online_bytes_ = 0;        ///< Of `watched_`, at its last send.

  Metering metering_ = Metering::off;
  Readings readings_;
  std::vector<Stamp> stamps_;

  int open_operations_ = 0;
  Usage* current_ = nullptr;  ///< Null while off.
  std::int64_t since_ = 0;
  std::string tensor_;
  std::size_t operation_span_ = kMostSpans;

  /// The operator that took each unsent message off the device. A party may hold messages back, and send them
  /// during a later one.
  std::map<std::weak_ptr<const std::byte>, Usage*, std::owner_less<>> makers_;
};

}  // namespace tercet
