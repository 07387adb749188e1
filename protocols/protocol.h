#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <string_view>

#include "core/error.h"
#include "sharing/replicated.h"

namespace tercet {

/// The secure backends. protocols/backends.cc lists them.
enum class Protocol { masked, replicated, aby3, bgw };

inline constexpr std::array kProtocols = {Protocol::masked, Protocol::replicated, Protocol::aby3,
                                          Protocol::bgw};

/// What a backend declares of itself.
struct ProtocolTraits {
  std::string_view name;
  int version = 1;  ///< Of its messages. Parties that differ in it fail their handshake.
  int parties = 3;
  Modulus modulus = Modulus::ring;  ///< Of weights. Inputs, results and stored records are in the ring.
  std::size_t share_words = 1;      ///< What a party holds for a number of a weight or of the KV cache.
  std::size_t pace = 1;             ///< Multiplies the tokens of a step of prefill, where rounds are many.
  bool is_exact = false;            ///< It rounds exactly, and so gives the bits of all others that do.
  bool detects_cheating = false;    ///< Otherwise it trusts each party to follow the protocol.
  Protocol searches_under = Protocol::replicated;  ///< One that is no weaker, and has a Ranker.
};

const ProtocolTraits& traits_of(Protocol protocol);

inline std::string_view protocol_name(Protocol protocol) {
  return traits_of(protocol).name;
}

/// Their names, with `separator` between them.
inline std::string protocol_names(std::span<const Protocol> protocols, std::string_view separator = ", ") {
  std::string names;
  for (const Protocol each : protocols) names += concat(names.empty() ? "" : separator, protocol_name(each));
  return names;
}

/// Throws bad_input, with the choices.
inline Protocol parse_protocol(std::string_view name) {
  const auto* found = std::ranges::find(kProtocols, name, protocol_name);
  if (found == kProtocols.end()) {
    fail(ErrorKind::bad_input, "unknown protocol \"", name.substr(0, 40),
         "\" (known: ", protocol_names(kProtocols), ")");
  }
  return *found;
}

inline bool detects_cheating(Protocol protocol) {
  return traits_of(protocol).detects_cheating;
}

/// The three that trust the parties are equally strong.
inline bool is_weaker(Protocol protocol, Protocol than) {
  return detects_cheating(than) && !detects_cheating(protocol);
}

/// How many parties send the client each component of a result.
inline std::size_t result_copies(Protocol protocol) {
  return detects_cheating(protocol) ? 2 : 1;
}

inline Modulus weight_modulus(Protocol protocol) {
  return traits_of(protocol).modulus;
}

}  // namespace tercet
