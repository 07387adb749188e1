#pragma once

#include <array>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "core/descriptor.h"
#include "net/channel.h"

namespace tercet::rpc {

struct Address {
  std::string host;  ///< A name, an IPv4 address, or an IPv6 address without its brackets.
  int port = 0;

  /// Reads "name:port", "1.2.3.4:port" or "[::1]:port". Throws bad_input.
  static Address parse(std::string_view text);

  [[nodiscard]] std::string text() const;
  [[nodiscard]] bool is_ipv4() const;
  [[nodiscard]] bool is_ipv6() const;
  [[nodiscard]] bool is_loopback() const;

  bool operator==(const Address&) const = default;
};

/// Where a party is, and how to recognise it.
struct Endpoint {
  int party = 0;
  Address address;
  std::string trust;                ///< PEM: the party's own certificate, or an authority that may name it.
  std::set<std::string> revoked{};  ///< Digests of keys that count for nothing.

  /// "party 1 at host:port".
  [[nodiscard]] std::string text() const;
};

/// Throws bad_input, with the system's reason, if a server could not listen at `address`.
void check_can_listen(const Address& address);

/// Listening sockets for each address of the host. They do not block. Throws as check_can_listen() does.
std::vector<Descriptor> listen_at(const Address& address);

/// Whether a server at `address` replies to the first message of a TLS handshake within a second or two.
bool answers_tls(const Address& address);

/// Three loopback addresses whose ports were free a moment ago.
std::array<Address, kParties> free_loopback_addresses();

}  // namespace tercet::rpc
