#pragma once

#include "tests/protocols/rig/rig.h"

namespace tercet::test {

/// What run_program() does, for any protocol. `body` gives a party's result, and must use keys_of() it. Its
/// `host` is its device, unless the options give it one. Then that is a CPU, whose usage is not counted.
Transcript run_watched(const std::function<std::vector<Word>(Peers&, Device&, Device& host)>& body,
                       const RigOptions& options);

}  // namespace tercet::test
