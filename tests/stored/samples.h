#pragma once

#include "tests/support/paths.h"

namespace tercet::test {

/// scripts/make_stored_state.sh wrote these. Never write them again: they stand for what users have stored.
inline std::filesystem::path stored(const std::string& name) {
  return source_folder() / "tests/data/stored" / name;
}

}  // namespace tercet::test
