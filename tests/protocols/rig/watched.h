#pragma once

#include "tests/protocols/rig/rig.h"

namespace tercet::test {

/// What run_program() does, for any protocol. `body` gives a party's result, and must use keys_of() it.
Transcript run_watched(const std::function<std::vector<Word>(Peers&, Device&)>& body,
                       const RigOptions& options);

}  // namespace tercet::test
