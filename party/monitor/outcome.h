#pragma once

#include <array>

#include "tercet/error.h"

namespace tercet {

/// How a call can end, by exit code.
inline constexpr std::array<const char*, 6> kOutcomes = {"ok",          "internal", "bad_input",
                                                         "unavailable", "refused",  "cheating"};

inline const char* outcome_of(const Error& error) {
  return kOutcomes.at(static_cast<std::size_t>(error.kind()));
}

}  // namespace tercet
