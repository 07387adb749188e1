#pragma once

#include <array>
#include <string_view>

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

/// What its weights are shared modulo. Inputs, results and stored records are in the ring under all of them.
inline Modulus weight_modulus(Protocol protocol) {
  return protocol == Protocol::bgw ? Modulus::mersenne : Modulus::ring;
}

}  // namespace tercet
