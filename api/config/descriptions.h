#pragma once

// Every key of the configuration files, in Markdown. `mpc-party --settings` prints these for
// docs/settings.md.

#include <string>

namespace tercet {

std::string describe_party_settings();
std::string describe_transport_settings();
std::string describe_client_settings();

}  // namespace tercet
