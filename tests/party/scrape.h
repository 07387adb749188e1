#pragma once

#include <string>

#include "core/descriptor.h"
#include "net/rpc/address.h"

namespace tercet::test {

/// To a port of this machine.
Descriptor connect_to(const rpc::Address& address);

/// The whole response, with its headers.
std::string http_get(const rpc::Address& address, const std::string& path);

/// The value of the series that is written just so, as in `name{label="x"}`. Throws if there is none.
double metric(const rpc::Address& address, const std::string& series);

}  // namespace tercet::test
