#include "net/rpc/address.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <memory>

#include "core/error.h"

namespace tercet::rpc {
namespace {

bool is_host_name(std::string_view host) {
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '.' || c == '_';
  };
  const bool numeric = host.find_first_not_of("0123456789.") == std::string_view::npos;
  return !numeric && std::all_of(host.begin(), host.end(), allowed);
}

using Resolved = std::unique_ptr<addrinfo, void (*)(addrinfo*)>;

/// Null if the host has no address.
Resolved resolve(const Address& address) {
  const addrinfo hints = {.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int code = getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &found);
  return {code == 0 ? found : nullptr, freeaddrinfo};
}

bool has_ipv6() {
  const Descriptor probe(socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in6 loopback = {.sin6_family = AF_INET6, .sin6_addr = in6addr_loopback};
  return probe && bind(probe.get(), reinterpret_cast<const sockaddr*>(&loopback), sizeof loopback) == 0;
}

std::vector<Descriptor> bind_each(const Address& address) {
  const Resolved found = resolve(address);
  if (!found) fail(ErrorKind::bad_input, "cannot listen on ", address.text(), ": the name does not resolve");

  // A name may stand for an IPv6 address that this machine lacks, so one that works is enough. But a port
  // that is taken on any of them would send some callers to the other program.
  std::vector<Descriptor> ports;
  std::string reason;
  for (const addrinfo* each = found.get(); each != nullptr; each = each->ai_next) {
    Descriptor port(socket(each->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    const int on = 1;
    const int off = 0;
    if (port && each->ai_family == AF_INET6)
      setsockopt(port.get(), IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
    if (port && setsockopt(port.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
        bind(port.get(), each->ai_addr, each->ai_addrlen) == 0) {
      ports.push_back(std::move(port));
    } else if (errno == EADDRINUSE) {
      fail(ErrorKind::bad_input, "cannot listen on ", address.text(),
           ": the port is in use. Stop the program that has it, or choose another port.");
    } else {
      reason = system_reason();
    }
  }
  if (ports.empty()) {
    fail(ErrorKind::bad_input, "cannot listen on ", address.text(), ": ", reason,
         ". Choose an address of this machine with --listen.");
  }
  return ports;
}

std::string client_hello() {
  const std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> context(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  const std::unique_ptr<SSL, void (*)(SSL*)> tls(SSL_new(context.get()), SSL_free);
  ensure(tls != nullptr, "OpenSSL is out of memory");
  SSL_set_bio(tls.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  SSL_connect(tls.get());
  ERR_clear_error();
  char* bytes = nullptr;
  const long size = BIO_get_mem_data(SSL_get_wbio(tls.get()), &bytes);
  return {bytes, static_cast<std::size_t>(size)};
}

}  // namespace

Address Address::parse(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  if (colon != std::string_view::npos) {
    const std::string_view host = text.substr(0, colon);
    const bool bracketed = host.starts_with('[') && host.ends_with(']');
    Address address = {.host = std::string(bracketed ? host.substr(1, host.size() - 2) : host)};
    const char* end = text.data() + text.size();
    const bool has_port = std::from_chars(text.data() + colon + 1, end, address.port).ptr == end &&
                          address.port >= 1 && address.port <= 65535;
    if (has_port && (bracketed ? address.is_ipv6() : address.is_ipv4() || is_host_name(host))) return address;
  }
  fail(ErrorKind::bad_input, '"', text,
       "\" is not an address. Write name:port, 192.0.2.1:port or [2001:db8::1]:port, with a port from 1 to "
       "65535.");
}

std::string Address::text() const {
  return is_ipv6() ? concat('[', host, "]:", port) : concat(host, ':', port);
}

bool Address::is_ipv4() const {
  in_addr parsed{};
  return inet_pton(AF_INET, host.c_str(), &parsed) == 1;
}

bool Address::is_ipv6() const {
  in6_addr parsed{};
  return inet_pton(AF_INET6, host.c_str(), &parsed) == 1;
}

bool Address::is_loopback() const {
  return host == "localhost" || host == "::1" || (is_ipv4() && host.starts_with("127."));
}

std::string Endpoint::text() const {
  return concat("party ", party, " at ", address.text());
}

void check_can_listen(const Address& address) {
  bind_each(address);
}

std::vector<Descriptor> listen_at(const Address& address) {
  const bool everywhere = address.host == "0.0.0.0" && has_ipv6();
  std::vector<Descriptor> ports = bind_each(everywhere ? Address{"::", address.port} : address);
  // A name may list one address twice.
  std::erase_if(ports, [](const Descriptor& port) { return listen(port.get(), SOMAXCONN) != 0; });
  if (ports.empty()) fail(ErrorKind::bad_input, "cannot listen on ", address.text(), ": ", system_reason());
  return ports;
}

bool answers_tls(const Address& address) {
  const std::string hello = client_hello();
  const Resolved found = resolve(address);
  for (const addrinfo* each = found.get(); each != nullptr; each = each->ai_next) {
    const Descriptor probe(socket(each->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const timeval patience = {.tv_sec = 1};
    setsockopt(probe.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    setsockopt(probe.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    if (connect(probe.get(), each->ai_addr, each->ai_addrlen) != 0) continue;
    char record_type = 0;
    return send(probe.get(), hello.data(), hello.size(), MSG_NOSIGNAL) > 0 &&
           recv(probe.get(), &record_type, 1, 0) == 1 && record_type == SSL3_RT_HANDSHAKE;
  }
  return false;
}

std::array<Address, kParties> free_loopback_addresses() {
  std::array<Address, kParties> addresses;
  std::array<Descriptor, kParties> probes;  // Held together, so that the ports differ.
  for (int party = 0; party < kParties; ++party) {
    const Descriptor& probe = probes.at(party) = Descriptor(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    sockaddr_in bound = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof bound;
    auto* generic = reinterpret_cast<sockaddr*>(&bound);
    if (!probe || bind(probe.get(), generic, size) != 0 || getsockname(probe.get(), generic, &size) != 0) {
      fail(ErrorKind::internal, "cannot find a free port on 127.0.0.1: ", system_reason());
    }
    addresses.at(party) = {"127.0.0.1", ntohs(bound.sin_port)};
  }
  return addresses;
}

}  // namespace tercet::rpc
