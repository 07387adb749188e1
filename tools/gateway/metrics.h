#pragma once

#include <cstdint>
#include <memory>
#include <string>

namespace tercet::gateway {

struct Usage {
  std::size_t prompt_tokens = 0;
  std::size_t completion_tokens = 0;
  std::uint64_t bytes = 0;  ///< As sdk::Cost counts them.
};

/// For Prometheus. No label comes from a caller. Thread-safe.
class Metrics {
 public:
  /// Two readings of the usage give the true lengths of whatever came between them.
  explicit Metrics(bool shows_usage);
  ~Metrics();

  void begin();
  void end(const std::string& route, int status, double seconds, const Usage& usage);
  [[nodiscard]] std::string text() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tercet::gateway
