#include "net/rpc/listener.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <algorithm>

#include "core/error.h"

namespace tercet::rpc {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMostStrangers = 256;
constexpr std::chrono::milliseconds kPeriod = 500ms;

/// How long sent bytes may stay unacknowledged. A peer gives up a link after about as long, and this end must
/// not outlast that: it would fail the sessions of the next link when it went.
constexpr int kPeerSilenceMilliseconds = 6000;
constexpr int kClientSilenceMilliseconds = 15000;

void set_tcp_option(const Descriptor& socket, int option, int value) {
  setsockopt(socket.get(), IPPROTO_TCP, option, &value, sizeof value);
}

/// As gRPC spells them.
std::pair<std::string, int> host_and_port(const sockaddr_storage& address) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  const auto spell = [&](int family, const void* bytes) {
    return std::string(inet_ntop(family, bytes, text.data(), text.size()));
  };
  if (address.ss_family == AF_INET) {
    const auto& four = reinterpret_cast<const sockaddr_in&>(address);
    return {spell(AF_INET, &four.sin_addr), ntohs(four.sin_port)};
  }
  const auto& six = reinterpret_cast<const sockaddr_in6&>(address);
  const int port = ntohs(six.sin6_port);
  if (IN6_IS_ADDR_V4MAPPED(&six.sin6_addr)) return {spell(AF_INET, &six.sin6_addr.s6_addr[12]), port};
  const std::string scope = six.sin6_scope_id == 0 ? "" : concat('%', six.sin6_scope_id);
  return {concat('[', spell(AF_INET6, &six.sin6_addr), scope, ']'), port};
}

/// gRPC then finds the connection ended, and cancels its calls.
void hang_up(const Descriptor& socket) {
  shutdown(socket.get(), SHUT_RDWR);
}

}  // namespace

Listener::Listener(const Address& address, const ServerLimits& limits, Serve serve)
    : limits_(limits),
      serve_(std::move(serve)),
      ports_(listen_at(address)),
      watcher_([this](const std::stop_token& stop) { watch(stop); }) {}

void Listener::stop() {
  watcher_.request_stop();
  for (const Descriptor& port : ports_) hang_up(port);  // Which wakes the watcher.
  watcher_ = {};
  ports_.clear();
}

bool Listener::claim(const std::string& remote, const Identity& caller) {
  const std::lock_guard lock(mutex_);
  const auto found = sockets_.find(remote);
  if (found == sockets_.end()) fail(ErrorKind::unavailable, "the caller's connection has been closed");
  Socket& socket = found->second;
  if (!socket.certificate.empty()) return true;

  int own = 0;
  int clients = 0;
  for (const auto& [address, each] : sockets_) {
    own += each.key_digest == caller.key_digest ? 1 : 0;
    clients += each.is_client ? 1 : 0;
  }
  if (caller.party ? own >= kMostOfAPeer
                   : own >= limits_.client_connections || clients >= limits_.connections)
    return false;
  socket.certificate = caller.certificate;
  socket.key_digest = caller.key_digest;
  socket.is_client = !caller.party;
  if (caller.party) set_tcp_option(socket.descriptor, TCP_USER_TIMEOUT, kPeerSilenceMilliseconds);
  return true;
}

std::set<std::string> Listener::callers() const {
  const std::lock_guard lock(mutex_);
  std::set<std::string> certificates;
  for (const auto& [address, socket] : sockets_) {
    if (!socket.certificate.empty()) certificates.insert(socket.certificate);
  }
  return certificates;
}

void Listener::expel(const std::string& certificate) {
  const std::lock_guard lock(mutex_);
  for (const auto& [address, socket] : sockets_) {
    if (socket.certificate == certificate) hang_up(socket.descriptor);
  }
}

void Listener::watch(const std::stop_token& stop) {
  std::vector<pollfd> watched;
  while (!stop.stop_requested()) {
    watched.clear();
    // With no event asked for, only the end of a connection is reported. gRPC shuts a socket as it closes it.
    for (const auto& [address, socket] : sockets_) watched.push_back({socket.descriptor.get(), 0});
    for (const Descriptor& port : ports_) watched.push_back({port.get(), POLLIN});
    if (poll(watched.data(), watched.size(), static_cast<int>(kPeriod.count())) < 0) continue;

    auto event = watched.begin();
    {
      const std::lock_guard lock(mutex_);
      for (auto socket = sockets_.begin(); socket != sockets_.end(); ++event) {
        socket = event->revents != 0 ? sockets_.erase(socket) : std::next(socket);
      }
    }
    for (; event != watched.end(); ++event) {
      if (event->revents == POLLIN) accept_from(event->fd);
    }
    drop_strangers();
  }
}

void Listener::accept_from(int port) {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  Descriptor own(accept4(port, reinterpret_cast<sockaddr*>(&address), &size, SOCK_NONBLOCK | SOCK_CLOEXEC));
  const int copy = own ? fcntl(own.get(), F_DUPFD_CLOEXEC, 0) : -1;
  if (copy < 0) {
    if (errno == EMFILE || errno == ENFILE) std::this_thread::sleep_for(50ms);
    return;
  }
  set_tcp_option(own, TCP_NODELAY, 1);
  set_tcp_option(own, TCP_USER_TIMEOUT, kClientSilenceMilliseconds);

  const auto [host, remote_port] = host_and_port(address);
  const std::lock_guard lock(mutex_);  // Its first call must find it here.
  Socket& socket = sockets_[concat(host, ':', remote_port)];
  if (socket.descriptor) hang_up(socket.descriptor);
  socket = {std::move(own), host, Clock::now(), serve_(copy)};
}

/// A flood from one host pushes out only that host's connections.
void Listener::drop_strangers() {
  const std::lock_guard lock(mutex_);
  const Clock::time_point overdue = Clock::now() - limits_.first_message;
  std::map<std::string_view, std::vector<const Socket*>> by_host;
  std::size_t strangers = 0;
  for (const auto& [address, socket] : sockets_) {
    if (!socket.certificate.empty()) continue;
    if (socket.opened < overdue) hang_up(socket.descriptor);
    by_host[socket.host].push_back(&socket);
    ++strangers;
  }
  if (strangers <= kMostStrangers) return;
  const auto busiest =
      std::ranges::max_element(by_host, {}, [](const auto& each) { return each.second.size(); });
  hang_up(std::ranges::min(busiest->second, {}, &Socket::opened)->descriptor);
}

}  // namespace tercet::rpc
