#include "tools/bench/model/trace_file.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <limits>
#include <numeric>
#include <optional>

#include "core/error.h"

namespace tercet {
namespace {

using Kind = Span::Kind;

constexpr std::array kCategories = {"operator", "kernel", "copy", "send", "receive", "wait"};

// A party is a process with these threads. Viewers treat the id 0 as no real process.
constexpr int kOperatorTrack = 1;
constexpr int kHostTrack = 2;
constexpr int kCardTrack = 3;

int process_id(int party) {
  return 10 * (party + 1);
}

std::vector<const Span*> messages(const Readings& party, Kind kind, int peer) {
  std::vector<const Span*> found;
  for (const Span& span : party.spans) {
    if (span.kind == kind && span.peer == peer) found.push_back(&span);
  }
  return found;
}

/// The least time that a message took, by the two parties' own clocks. Messages arrive in order.
std::optional<std::int64_t> quickest(std::span<const Readings> parties, int from, int to) {
  const std::vector<const Span*> sent = messages(parties[from], Kind::send, to);
  const std::vector<const Span*> received = messages(parties[to], Kind::receive, from);
  std::optional<std::int64_t> least;
  for (std::size_t i = 0; i < std::min(sent.size(), received.size()); ++i) {
    const std::int64_t time = received[i]->end - sent[i]->start;
    least = std::min(time, least.value_or(time));
  }
  return least;
}

std::string microseconds(std::int64_t nanoseconds) {
  return concat(nanoseconds / 1000, '.', std::to_string(1000 + nanoseconds % 1000).substr(1));
}

void write_name(std::ostream& out, const char* what, int party, int track, std::string_view name) {
  out << R"({"ph":"M","name":")" << what << R"(","pid":)" << process_id(party) << R"(,"tid":)"
      << process_id(party) + track << R"(,"args":{"name":")" << name << "\"}}";
}

void write_span(std::ostream& out, int party, const Span& span, std::int64_t shift) {
  int track = span.on_card ? kCardTrack : kHostTrack;
  if (span.kind == Kind::operation) track = kOperatorTrack;
  const bool is_message = span.kind == Kind::send || span.kind == Kind::receive;
  out << R"({"ph":"X","cat":")" << kCategories.at(static_cast<std::size_t>(span.kind)) << R"(","name":")"
      << (span.kind == Kind::wait ? "wait for " : "") << span.name;
  if (is_message) out << (span.kind == Kind::send ? " to " : " from ") << span.peer;
  out << R"(","pid":)" << process_id(party) << R"(,"tid":)" << process_id(party) + track << R"(,"ts":)"
      << microseconds(span.start + shift) << R"(,"dur":)" << microseconds(span.end - span.start)
      << R"(,"args":{"tensor":")" << span.tensor << '"';
  if (span.kind == Kind::kernel) out << R"(,"elements":)" << span.size;
  if (span.kind == Kind::copy || is_message) out << R"(,"bytes":)" << span.size;
  out << "}}";
}

[[noreturn]] void cannot_write(const std::filesystem::path& file) {
  fail(ErrorKind::bad_input, "cannot write the trace to ", file.string(), ": ", std::strerror(errno),
       ". Give --trace another file.");
}

}  // namespace

std::array<std::int64_t, kParties> clock_shifts(std::span<const Readings> parties) {
  std::array<std::int64_t, kParties> shifts{};
  for (int party = 1; party < kParties; ++party) {
    std::optional<std::int64_t> least;
    std::optional<std::int64_t> most;
    for (int settled = 0; settled < party; ++settled) {
      const std::int64_t shift = shifts.at(settled);
      if (const auto in = quickest(parties, settled, party))
        least = std::max(shift - *in, least.value_or(shift - *in));
      if (const auto out = quickest(parties, party, settled))
        most = std::min(shift + *out, most.value_or(shift + *out));
    }
    if (least.value_or(0) <= 0 && most.value_or(0) >= 0) continue;
    shifts.at(party) = least && most ? std::midpoint(*least, *most) : least.value_or(most.value_or(0));
  }
  return shifts;
}

void check_trace_file(const std::filesystem::path& file) {
  std::error_code unknown;
  const bool existed = std::filesystem::exists(std::filesystem::symlink_status(file, unknown));
  if (!std::ofstream(file, std::ios::app)) cannot_write(file);
  if (!existed) std::filesystem::remove(file);
}

void write_trace(const std::filesystem::path& file, std::span<const Readings> parties) {
  const std::array<std::int64_t, kParties> shifts = clock_shifts(parties);
  std::int64_t origin = std::numeric_limits<std::int64_t>::max();
  for (int party = 0; party < kParties; ++party) {
    for (const Span& span : parties[party].spans) origin = std::min(origin, span.start + shifts.at(party));
  }

  std::ofstream out(file);
  out << R"({"displayTimeUnit":"ms","traceEvents":[)";
  for (int party = 0; party < kParties; ++party) {
    const std::vector<Span>& spans = parties[party].spans;
    write_name(out << (party == 0 ? "\n" : ",\n"), "process_name", party, kOperatorTrack,
               concat("party ", party));
    write_name(out << ",\n", "thread_name", party, kOperatorTrack, "operators");
    write_name(out << ",\n", "thread_name", party, kHostTrack, "host");
    if (std::ranges::any_of(spans, &Span::on_card))
      write_name(out << ",\n", "thread_name", party, kCardTrack, "GPU");
    for (const Span& span : spans) write_span(out << ",\n", party, span, shifts.at(party) - origin);
  }
  out << "\n]}\n";
  out.close();
  if (!out) cannot_write(file);
}

}  // namespace tercet
