#pragma once

// What a party tells a client of its work on that client's request: names from the model's card, sizes and
// times. It holds no input, weight, share or key.

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "net/peers.h"

namespace tercet {

/// How much is recorded. Each includes those before it.
enum class Metering { off, operators, trace };

/// The name for all that is done outside any operator.
inline constexpr const char* kOtherWork = "other";

/// What one party spent on all the calls of an operator.
struct Usage {
  std::uint64_t calls = 0;
  double seconds = 0;
  double peer_wait_seconds = 0;    ///< The part of `seconds` spent receiving, or held back by a peer,
  double device_wait_seconds = 0;  ///< and that spent waiting for its own device.
  Traffic traffic;                 ///< Its rounds are those by which the party's chain grew.

  Usage& operator+=(const Usage& other);
};

/// Something that a party did, for a trace.
struct Span {
  /// The numbers are sent.
  enum class Kind { operation = 0, kernel = 1, copy = 2, send = 3, receive = 4, wait = 5 };

  Kind kind = Kind::operation;
  std::string name;
  std::string tensor;      ///< The entry in the number plan that it served, if any.
  std::int64_t start = 0;  ///< In nanoseconds since 1970, by the party's clock.
  std::int64_t end = 0;
  std::uint64_t size = 0;  ///< A kernel's elements, or the bytes of a copy or a message.
  int peer = 0;            ///< Of a send or a receive.
  bool on_card = false;    ///< It ran beside the party's thread, and has the card's own times.
};

/// A trace ends here, so that its memory is bounded.
inline constexpr std::size_t kMostSpans = std::size_t{1} << 17;

struct Readings {
  std::map<std::string, Usage> operators;
  std::vector<Span> spans;
  Traffic total;  ///< At the client: all that the party sent for the request, metered or not.

  /// Leaves out `later`'s spans unless `metering` asks for them.
  void add(const Readings& later, Metering metering);
};

}  // namespace tercet
