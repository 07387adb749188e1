#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>

namespace tercet {

/// Bounds what each client's requests cost a party even when they get no place: the memory of their messages,
/// and the ids of their sessions, which all three parties remember for a minute. Thread-safe.
class ClientLoad {
 public:
  struct Limits {
    std::uint64_t bytes = std::uint64_t{512}
                          << 20;  ///< The server allows as much again of messages still arriving.
    int failures_a_second = 1000;
    int failures_at_once = 20000;
  };

  /// `on_refusal` is told "client_failures" or "client_bytes".
  ClientLoad(const Limits& limits, std::function<void(const char*)> on_refusal)
      : limits_(limits), on_refusal_(std::move(on_refusal)) {}

  /// One request's part of that, for as long as this lives.
  class Share {
   public:
    /// Throws `unavailable` if too many of the client's requests have failed lately.
    Share(ClientLoad& load, std::string client);
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;
    ~Share();

    /// Throws `unavailable` if the client's requests would hold too much.
    void hold(std::uint64_t bytes);
    void count_failure();

   private:
    ClientLoad& load_;
    const std::string client_;
    std::uint64_t bytes_ = 0;
  };

 private:
  using Clock = std::chrono::steady_clock;

  struct Client {
    int requests = 0;
    std::uint64_t bytes = 0;
    Clock::time_point paid_off;  ///< When its failures so far would end, were they spread out at the limit.
  };

  [[nodiscard]] Clock::duration price() const;

  const Limits limits_;
  const std::function<void(const char*)> on_refusal_;
  std::mutex mutex_;
  std::map<std::string, Client> clients_;
};

}  // namespace tercet
