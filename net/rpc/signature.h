#pragma once

#include <string>

namespace tercet::rpc {

/// Whether a PEM certificate is signed by its own key, which shows that whoever made it had that key.
bool is_self_signed(const std::string& certificate);

}  // namespace tercet::rpc
