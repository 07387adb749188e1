#pragma once

#include <cstdint>
#include <string>

#include "api/methods.h"
#include "net/rpc/stream.h"

namespace tercet {

/// The public outline of a call, as its first message claims it. Nothing in it has been checked.
struct RequestSummary {
  const char* kind = nullptr;  ///< Of what `name` names, such as "model". Null for a call that names nothing.
  std::string name;
  std::string session;  ///< Of a call that the three parties serve together.
  std::int64_t records = 0;
  std::int64_t tokens = 0;      ///< Of all its records, or of its prompt, with padding.
  std::int64_t new_tokens = 0;  ///< The most that it would generate.
};

/// Never throws, and reads no share. Of a malformed message it gives what comes before the fault.
RequestSummary summarise_request(const Method& method, const rpc::Pieces& message);

}  // namespace tercet
