#pragma once

// A party's or a client's own change of key, in two steps. Between them, the others pin or admit the new one.

#include "api/trust/trust_folder.h"

namespace tercet {

/// Makes the next key and certificate beside those in use, unless they are there. Returns the certificate's
/// file.
std::filesystem::path prepare_next_key(const TrustFolder& folder, std::chrono::days lifetime);

/// Puts them in use, and can be repeated if it was interrupted. Unless `force`, it first calls the parties
/// with them, and throws if one does not accept.
void switch_to_next_key(const TrustFolder& folder, bool force);

}  // namespace tercet
