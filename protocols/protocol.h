#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <string_view>

#include "core/error.h"
#include "sharing/replicated.h"

namespace tercet {

/// The secure engines. All but `masked` round exactly, and give the same bits as one another.
enum class Protocol { masked, replicated, aby3, bgw };

inline constexpr std::array kProtocols = {Protocol::masked, Protocol::replicated, Protocol::aby3,
                                          Protocol::bgw};

inline std::string_view protocol_name(Protocol protocol) {
  constexpr std::array<std::string_view, kProtocols.size()> kNames = {"masked", "replicated", "aby3", "bgw"};
  return kNames.at(static_cast<std::size_t>(protocol));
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

/// Whether it holds against a party that deviates. The others trust each party to follow the protocol.
inline bool detects_cheating(Protocol protocol) {
  return protocol == Protocol::aby3;
}

/// The three that trust the parties are equally strong.
inline bool is_weaker(Protocol protocol, Protocol than) {
  return detects_cheating(than) && !detects_cheating(protocol);
}

/// How many parties send the client each component of a result.
inline std::size_t result_copies(Protocol protocol) {
  return detects_cheating(protocol) ? 2 : 1;
}

/// What its weights are shared modulo. Inputs, results and stored records are in the ring under all of them.
inline Modulus weight_modulus(Protocol protocol) {
  return protocol == Protocol::bgw ? Modulus::mersenne : Modulus::ring;
}

}  // namespace tercet
