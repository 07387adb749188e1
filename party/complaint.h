#pragma once

namespace tercet {

/// Takes and gives an Empty. party.proto says when a client calls it.
inline constexpr const char* kComplainMethod = "/tercet.v1.Party/Complain";

}  // namespace tercet
