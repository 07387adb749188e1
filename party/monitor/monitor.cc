#include "party/monitor/monitor.h"

#include "party/monitor/outcome.h"

namespace tercet {
namespace {

using Fields = std::vector<Event::Field>;
using Flood = EventLog::Flood;

constexpr const char* kSecurityEvent = "security event: ";

Fields describe(const char* method, const rpc::Identity& caller) {
  return {{"method", short_name(method)}, {"identity", caller.name}, {"fingerprint", caller.fingerprint}};
}

Fields describe(const Monitor::EndedCall& call, const char* outcome) {
  Fields fields = describe(call.method, call.caller);
  const RequestSummary& request = call.request;
  if (!request.name.empty()) fields.emplace_back(request.kind, request.name);
  if (request.records != 0)
    fields.insert(fields.end(), {{"records", request.records}, {"tokens", request.tokens}});
  fields.insert(fields.end(), {{"outcome", outcome}, {"seconds", call.time}});
  return fields;
}

Event security_event(const char* reason, std::string message, Fields fields) {
  fields.insert(fields.begin(), {"reason", reason});
  return {"security", LogLevel::warning, std::move(message), std::move(fields)};
}

}  // namespace

std::string short_name(std::string_view method) {
  return std::string(method.substr(method.rfind('/') + 1));
}

void Monitor::say(LogLevel level, const std::string& message) const {
  log_.write({.level = level, .message = message});
}

void Monitor::session_opened(const std::string& id) const {
  log_.write({.kind = "session", .fields = {{"session", id}}});
}

void Monitor::call_ended(const EndedCall& call) {
  const char* outcome = call.error != nullptr ? outcome_of(*call.error) : kOutcomes[0];
  if (call.error == nullptr) {
    metrics_.add(Metrics::Total::records, call.request.records);
    metrics_.add(Metrics::Total::tokens, call.request.tokens);
  }
  metrics_.count_call(short_name(call.method), outcome, call.time.count());
  log_.write({.kind = "audit", .fields = describe(call, outcome)});
  if (call.time < slow_time_) return;
  const auto milliseconds = std::chrono::duration_cast<std::chrono::milliseconds>(call.time).count();
  log_.write(
      {"slow", LogLevel::warning,
       concat("slow call: ", call.method, " for \"", call.caller.name, "\" took ", milliseconds, " ms"),
       describe(call, outcome)});
}

void Monitor::call_failed(const char* method, const rpc::Identity& caller, const Error& error) {
  std::string message = concat(method, " failed for \"", caller.name, "\": ", error.what());
  Fields fields = describe(method, caller);
  if (error.kind() == ErrorKind::cheating) return violation(message, std::move(fields));
  fields.emplace_back("outcome", outcome_of(error));
  log_.write(reason_of(error) == Reason::overloaded ? Flood::overload : Flood::failures,
             {"failure", LogLevel::warning, std::move(message), std::move(fields)});
}

void Monitor::login_refused(const std::string& reason) {
  metrics_.add(Metrics::Total::refused_logins);
  log_.write(Flood::logins, security_event("refused_login", concat("refused a login: ", reason), {}));
}

void Monitor::role_refused(const char* method, const rpc::Identity& caller) {
  metrics_.count_refusal("role");
  log_.write(Flood::roles, security_event("refused_role", {}, describe(method, caller)));
}

void Monitor::violation(const std::string& what, Fields fields) {
  metrics_.add(Metrics::Total::protocol_violations);
  log_.write(Flood::violations,
             security_event("protocol_violation", kSecurityEvent + what, std::move(fields)));
}

}  // namespace tercet
