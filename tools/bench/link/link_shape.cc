#include "tools/bench/link/link_shape.h"

#include <algorithm>
#include <charconv>
#include <vector>

#include "core/error.h"

namespace tercet {
namespace {

// On a slower or longer link, the parties would take each other for dead.
constexpr double kLeastMegabits = 10;
constexpr double kMostMegabits = 100'000;
constexpr double kLongestRoundTripMs = 1000;

/// The numbers between commas; none if anything else is there.
std::vector<double> read_numbers(std::string_view text) {
  std::vector<double> numbers;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(',', start), text.size());
    start = std::min(text.find_first_not_of(' ', start), end);
    const auto [stop, error] =
        std::from_chars(text.data() + start, text.data() + end, numbers.emplace_back());
    if (error != std::errc() || stop != text.data() + end) return {};
    start = end + 1;
  }
  return numbers;
}

}  // namespace

LinkShape LinkShape::parse(const std::string& text) {
  if (text == "lan") return {10'000, 0.2};
  if (text == "metro") return {5'000, 2};
  if (text == "wan") return {400, 40};
  std::vector<double> numbers = read_numbers(text);
  if (numbers.size() != 2 && numbers.size() != 3) {
    fail(ErrorKind::bad_input, "--link cannot be \"", text,
         "\". Give lan, metro, wan, or MBIT,RTT_MS[,JITTER_MS] such as 1000,10.");
  }
  numbers.resize(3);
  const auto within = [&](double value, double least, double most, const char* name, const char* unit) {
    if (value >= least && value <= most) return value;
    fail(ErrorKind::bad_input, "--link ", text, ": the ", name, " must be from ", least, " to ", most, unit);
  };
  return {within(numbers[0], kLeastMegabits, kMostMegabits, "rate", " Mbit/s"),
          within(numbers[1], 0, kLongestRoundTripMs, "round trip", " ms"),
          within(numbers[2], 0, numbers[1] / 2, "jitter", " ms, which is half the round trip")};
}

std::string LinkShape::text() const {
  return concat(megabits, " Mbit/s, ", round_trip_ms, " ms round trip",
                jitter_ms > 0 ? concat(", ", jitter_ms, " ms jitter") : "");
}

}  // namespace tercet
