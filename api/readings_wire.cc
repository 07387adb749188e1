#include "api/readings_wire.h"

#include <algorithm>

#include "core/error.h"

namespace tercet {
namespace {

/// About the year 2116.
constexpr std::int64_t kLatestTime = std::int64_t{1} << 62;

std::string plain(std::string name) {
  std::ranges::replace_if(
      name, [](char letter) { return letter < ' ' || letter > '~' || letter == '"' || letter == '\\'; }, '?');
  return name;
}

}  // namespace

Metering read_metering(std::uint32_t level) {
  return static_cast<Metering>(std::min(level, static_cast<std::uint32_t>(Metering::trace)));
}

void write_readings(const Readings& readings, v1::Readings& message) {
  for (const auto& [name, usage] : readings.operators) {
    v1::Usage& written = *message.add_operators();
    written.set_name(name);
    written.set_calls(usage.calls);
    written.set_seconds(usage.seconds);
    written.set_peer_wait_seconds(usage.peer_wait_seconds);
    written.set_device_wait_seconds(usage.device_wait_seconds);
    written.set_bytes(usage.traffic.bytes);
    written.set_online_bytes(usage.traffic.online_bytes);
    written.set_rounds(usage.traffic.rounds);
  }
  for (const Span& span : readings.spans) {
    v1::Span& written = *message.add_spans();
    written.set_kind(static_cast<std::uint32_t>(span.kind));
    written.set_name(span.name);
    written.set_tensor(span.tensor);
    written.set_start(span.start);
    written.set_end(span.end);
    written.set_size(span.size);
    written.set_peer(span.peer);
    written.set_on_card(span.on_card);
  }
}

Readings read_readings(const v1::Readings& message, const Traffic& total) {
  Readings readings = {.total = total};
  for (const v1::Usage& usage : message.operators()) {
    readings.operators[plain(usage.name())] += {usage.calls(),
                                                usage.seconds(),
                                                usage.peer_wait_seconds(),
                                                usage.device_wait_seconds(),
                                                {usage.bytes(), usage.online_bytes(), usage.rounds()}};
  }
  for (const v1::Span& span : message.spans()) {
    if (span.kind() > static_cast<std::uint32_t>(Span::Kind::wait) || span.peer() >= kParties ||
        span.start() < 0 || span.end() < span.start() || span.end() > kLatestTime)
      fail(ErrorKind::cheating, "a party's trace has an impossible kind, time or peer");
    readings.spans.push_back({static_cast<Span::Kind>(span.kind()), plain(span.name()), plain(span.tensor()),
                              span.start(), span.end(), span.size(), static_cast<int>(span.peer()),
                              span.on_card()});
  }
  return readings;
}

}  // namespace tercet
