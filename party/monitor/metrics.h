#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace tercet {

/// One reading, taken for one scrape.
struct Gauge {
  const char* name;
  const char* help;
  double value = 0;
  const char* label = nullptr;
  std::string label_value;
};

/// A party's counters, for Prometheus. No label of theirs comes from a caller. Thread-safe.
class Metrics {
 public:
  enum class Total { tokens, records, peer_bytes, rounds, refused_logins, protocol_violations };

  Metrics();
  ~Metrics();

  /// Starts a method's series at zero, so that a rule sees the first increase.
  void declare_method(const std::string& method);

  void count_call(const std::string& method, const char* outcome, double seconds);
  void count_refusal(const char* reason);
  void add(Total total, std::uint64_t amount = 1);

  /// The counters and `gauges`, in Prometheus's text format.
  [[nodiscard]] std::string text(const std::vector<Gauge>& gauges) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tercet
