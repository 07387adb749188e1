#pragma once

// roster.toml: the clients that an operator has admitted, and what it has revoked.

#include <filesystem>
#include <string>

#include "net/rpc/roster.h"

namespace tercet {

/// Throws bad_input, naming the file and the line. A file that is cut short anywhere is such an error.
rpc::Roster load_roster(const std::filesystem::path& file);

std::string roster_text(const rpc::Roster& roster);

/// Throws bad_input unless a party knows this role.
std::string parse_role(const std::string& name);

/// Lower-case hexadecimal, from that or from openssl's form with colons. Throws bad_input.
std::string parse_fingerprint(const std::string& text);

}  // namespace tercet
