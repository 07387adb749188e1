#include "party/monitor/event_log.h"

#include <algorithm>
#include <ctime>
#include <iomanip>
#include <nlohmann/json.hpp>
#include <utility>

#include "core/error.h"

namespace tercet {
namespace {

/// Of each kind of flood, this many are written at once, and then one an interval.
constexpr int kBurst = 100;
constexpr std::chrono::seconds kInterval(1);

/// Callers' texts reach the log, where a control character could forge a line or steer a terminal.
std::string one_line(std::string_view text) {
  std::string line;
  while (!text.empty()) {
    const auto first = static_cast<unsigned char>(text[0]);
    std::size_t control = first < ' ' || first == 0x7f ? 1 : 0;
    if (text >= "\u0080" && text < "\u00a0") control = 2;
    if (text.starts_with("\u2028") || text.starts_with("\u2029")) control = 3;
    line += control == 0 ? text[0] : '?';
    text.remove_prefix(std::max<std::size_t>(control, 1));
  }
  return line;
}

std::string utc_now() {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  std::tm parts{};
  gmtime_r(&now.tv_sec, &parts);
  return concat(std::put_time(&parts, "%FT%T."), std::setfill('0'), std::setw(3), now.tv_nsec / 1'000'000,
                'Z');
}

}  // namespace

std::string EventLog::to_json(const Event& event) const {
  using Json = nlohmann::ordered_json;
  Json line;
  line["time"] = utc_now();
  line["level"] = event.level == LogLevel::info ? "info" : "warning";
  if (party_) line["party"] = *party_;
  line["event"] = event.kind;
  if (!event.message.empty()) line["message"] = event.message;
  for (const Event::Field& field : event.fields)
    line[field.name] = field.is_number ? Json::parse(field.value) : Json(field.value);
  constexpr bool kOnlyAscii = true;
  return line.dump(-1, ' ', kOnlyAscii, Json::error_handler_t::replace);
}

void EventLog::write(const Event& event) const {
  if (format_ == LogFormat::json) {
    sink_(event.level, to_json(event));
  } else if (!event.message.empty()) {
    sink_(event.level, one_line(event.message));
  }
}

void EventLog::write(Flood flood, Event event) {
  const auto now = std::chrono::steady_clock::now();
  std::unique_lock lock(mutex_);
  Allowance& allowance = allowances_.at(static_cast<std::size_t>(flood));
  if (allowance.paid_off > now + kInterval * (kBurst - 1)) {
    ++allowance.dropped;
    return;
  }
  allowance.paid_off = std::max(allowance.paid_off, now) + kInterval;
  const std::int64_t dropped = std::exchange(allowance.dropped, 0);
  lock.unlock();

  if (dropped > 0) {
    if (!event.message.empty()) event.message += concat(" (", dropped, " more of this kind were not logged)");
    event.fields.emplace_back("dropped", dropped);
  }
  write(event);
}

}  // namespace tercet
