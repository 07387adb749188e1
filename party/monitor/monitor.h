#pragma once

#include "party/monitor/event_log.h"
#include "party/monitor/metrics.h"
#include "party/serve/request_summary.h"

namespace tercet {

/// "Run", of "/tercet.v1.Party/Run".
std::string short_name(std::string_view method);

/// What a party tells its operator, in the log and in metrics. It is given nothing secret. Thread-safe.
class Monitor {
 public:
  struct EndedCall {
    const char* method;
    const rpc::Identity& caller;
    const RequestSummary& request;
    const Error* error;  ///< Null if it succeeded.
    std::chrono::duration<double> time;
  };

  Monitor(const PartyConfig& config, Log sink)
      : log_(config.log_format, config.party, std::move(sink)), slow_time_(config.slow_time) {}

  [[nodiscard]] Metrics& metrics() { return metrics_; }

  void say(LogLevel level, const std::string& message) const;
  void session_opened(const std::string& id) const;
  void call_ended(const EndedCall& call);
  void call_failed(const char* method, const rpc::Identity& caller, const Error& error);

  // Security events.
  void login_refused(const std::string& reason);
  void role_refused(const char* method, const rpc::Identity& caller);
  void violation(const std::string& what, std::vector<Event::Field> fields = {});

 private:
  EventLog log_;
  Metrics metrics_;
  const std::chrono::seconds slow_time_;
};

}  // namespace tercet
