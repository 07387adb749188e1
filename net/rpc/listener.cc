#include "net/rpc/listener.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/tcp.h>
#include <poll.h>

#include <algorithm>

#include "core/error.h"

namespace tercet::rpc {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMostStrangers = 256;
constexpr std::chrono::milliseconds kPeriod = 500ms;
constexpr std::chrono::milliseconds kPeriodWithClients =
    20ms;  // In which a client can send tens of megabytes.

/// Of one client's messages that no call has read. All clients together may have four times as much.
std::uint64_t most_backlog(const ServerLimits& limits) {
  return static_cast<std::uint64_t>(std::max(512, 2 * limits.message_mib)) << 20;
}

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

struct Listener::Intake {
  [[nodiscard]] std::uint64_t received() const {
    tcp_info info = {};
    socklen_t size = sizeof info;
    getsockopt(socket->get(), IPPROTO_TCP, TCP_INFO, &info, &size);
    return info.tcpi_bytes_received;
  }

  std::shared_ptr<const Descriptor> socket;
  std::mutex mutex;
  Backlog backlog;
};

Listener::Reader::Reader(Listener& listener, const std::string& remote) {
  {
    const std::lock_guard lock(listener.mutex_);
    if (const auto found = listener.sockets_.find(remote); found != listener.sockets_.end())
      intake_ = found->second.intake;
  }
  if (!intake_) return;
  const std::lock_guard lock(intake_->mutex);
  number_ = intake_->backlog.begin(intake_->received());
}

Listener::Reader::~Reader() {
  if (!intake_) return;
  const std::lock_guard lock(intake_->mutex);
  intake_->backlog.end(number_, intake_->received());
}

void Listener::Reader::count(const std::function<std::size_t()>& read) {
  if (!intake_) return static_cast<void>(read());
  std::unique_lock lock(intake_->mutex);
  const Backlog::CallNumber newest = intake_->backlog.newest();
  lock.unlock();
  const std::size_t bytes = read();
  lock.lock();
  intake_->backlog.take(bytes, newest, intake_->received());
}

Listener::Listener(const Address& address, const ServerLimits& limits, Serve serve,
                   std::function<void()> on_backlog)
    : limits_(limits),
      serve_(std::move(serve)),
      on_backlog_(std::move(on_backlog)),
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
    clients += each.intake ? 1 : 0;
  }
  if (caller.party ? own >= kMostOfAPeer
                   : own >= limits_.client_connections || clients >= limits_.connections)
    return false;
  socket.certificate = caller.certificate;
  socket.key_digest = caller.key_digest;
  if (caller.party) {
    set_tcp_option(*socket.descriptor, TCP_USER_TIMEOUT, kPeerSilenceMilliseconds);
  } else {
    socket.intake = std::make_shared<Intake>();
    socket.intake->socket = socket.descriptor;
  }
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
    if (socket.certificate == certificate) hang_up(*socket.descriptor);
  }
}

void Listener::watch(const std::stop_token& stop) {
  std::vector<pollfd> watched;
  for (bool has_clients = false; !stop.stop_requested();) {
    watched.clear();
    // With no event asked for, only the end of a connection is reported. gRPC shuts a socket as it closes it.
    for (const auto& [address, socket] : sockets_) watched.push_back({socket.descriptor->get(), 0});
    for (const Descriptor& port : ports_) watched.push_back({port.get(), POLLIN});
    const std::chrono::milliseconds period = has_clients ? kPeriodWithClients : kPeriod;
    if (poll(watched.data(), watched.size(), static_cast<int>(period.count())) < 0) continue;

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
    bound_backlogs();
    const std::lock_guard lock(mutex_);
    has_clients = std::ranges::any_of(
        sockets_, [](const auto& each) { return each.second.intake || each.second.certificate.empty(); });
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
  if (socket.descriptor) hang_up(*socket.descriptor);
  socket = {std::make_shared<Descriptor>(std::move(own)), host, Clock::now(), serve_(copy)};
}

/// A flood from one host pushes out only that host's connections.
void Listener::drop_strangers() {
  const std::lock_guard lock(mutex_);
  const Clock::time_point overdue = Clock::now() - limits_.first_message;
  std::map<std::string_view, std::vector<const Socket*>> by_host;
  std::size_t strangers = 0;
  for (const auto& [address, socket] : sockets_) {
    if (!socket.certificate.empty()) continue;
    if (socket.opened < overdue) hang_up(*socket.descriptor);
    by_host[socket.host].push_back(&socket);
    ++strangers;
  }
  if (strangers <= kMostStrangers) return;
  const auto busiest =
      std::ranges::max_element(by_host, {}, [](const auto& each) { return each.second.size(); });
  hang_up(*std::ranges::min(busiest->second, {}, &Socket::opened)->descriptor);
}

/// Whichever limit is passed, it closes the fullest connection of the client that has most.
void Listener::bound_backlogs() {
  struct Client {
    std::uint64_t bytes = 0;
    std::multimap<std::uint64_t, const Socket*, std::greater<>> sockets;
  };
  const std::lock_guard lock(mutex_);
  std::map<std::string_view, Client> clients;
  std::uint64_t all = 0;
  for (const auto& [address, socket] : sockets_) {
    if (!socket.intake) continue;
    const std::lock_guard counting(socket.intake->mutex);
    const std::uint64_t bytes = socket.intake->backlog.bytes(socket.intake->received());
    Client& client = clients[socket.key_digest];
    client.sockets.emplace(bytes, &socket);
    client.bytes += bytes;
    all += bytes;
  }
  const std::uint64_t most = most_backlog(limits_);
  while (all > most) {
    Client& worst =
        std::ranges::max_element(clients, {}, [](const auto& each) { return each.second.bytes; })->second;
    if (worst.bytes <= most && all <= 4 * most) return;
    const auto fullest = worst.sockets.extract(worst.sockets.begin());
    hang_up(*fullest.mapped()->descriptor);
    worst.bytes -= fullest.key();
    all -= fullest.key();
    on_backlog_();
  }
}

}  // namespace tercet::rpc
