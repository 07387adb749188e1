#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "api/config/party_config.h"

namespace tercet {

enum class LogLevel { info, warning };

/// Gets one line at a time, from any thread. No line holds a secret.
using Log = std::function<void(LogLevel, const std::string&)>;

struct Event {
  struct Field {
    Field(const char* name, std::string text) : name(name), value(std::move(text)) {}
    Field(const char* name, std::int64_t count) : name(name), value(std::to_string(count)), is_number(true) {}
    Field(const char* name, std::chrono::duration<double> time)
        : name(name), value(std::to_string(time.count())), is_number(true) {}

    const char* name;
    std::string value;
    bool is_number = false;
  };

  const char* kind = "message";
  LogLevel level = LogLevel::info;
  std::string message;  ///< The line of a text log, which leaves out an event that has none.
  std::vector<Field> fields;
};

/// Turns events into lines of text or of JSON, whatever bytes they hold. Thread-safe.
class EventLog {
 public:
  /// Events that a caller can repeat at will. Each has an allowance of its own, so none can hide another.
  enum class Flood { logins, roles, violations, overload, failures };

  EventLog(LogFormat format, std::optional<int> party, Log sink)
      : format_(format), party_(party), sink_(std::move(sink)) {}

  void write(const Event& event) const;

  /// Drops the event if too many like it came lately. The next that is written says how many were dropped.
  void write(Flood flood, Event event);

 private:
  struct Allowance {
    std::chrono::steady_clock::time_point paid_off;
    std::int64_t dropped = 0;
  };

  [[nodiscard]] std::string to_json(const Event& event) const;

  const LogFormat format_;
  const std::optional<int> party_;
  const Log sink_;
  std::mutex mutex_;
  std::array<Allowance, static_cast<std::size_t>(Flood::failures) + 1> allowances_;
};

}  // namespace tercet
