#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <thread>

#include "net/rpc/address.h"
#include "net/rpc/backlog.h"
#include "net/rpc/certificates.h"
#include "net/rpc/limits.h"

namespace tercet::rpc {

/// Of connections, and of calls, that another party may have. Clients' use does not count against it.
inline constexpr int kMostOfAPeer = 256;

/// A server's TCP connections. gRPC serves them, but can neither count them, nor bound their unfinished
/// messages, nor close one. So this accepts them and keeps a second descriptor of each.
class Listener {
  struct Intake;

 public:
  /// Takes over a new connection. What it returns is kept until the connection has closed.
  using Serve = std::function<std::shared_ptr<const void>(int socket)>;

  /// One call's part in the Backlog of the connection from `remote`, for as long as this lives.
  class Reader {
   public:
    Reader(Listener& listener, const std::string& remote);
    Reader(const Reader&) = delete;
    Reader& operator=(const Reader&) = delete;
    ~Reader();

    /// Must stand around each of the call's reads. `read` returns the size of the message, or 0 for none.
    void count(const std::function<std::size_t()>& read);

   private:
    std::shared_ptr<Intake> intake_;  ///< Null for another party, whose sessions have their own bounds.
    Backlog::CallNumber number_ = 0;
  };

  /// Throws bad_input if it cannot listen. `on_backlog` is told of each connection that is closed for its
  /// unfinished messages.
  Listener(const Address& address, const ServerLimits& limits, Serve serve, std::function<void()> on_backlog);
  ~Listener() { stop(); }

  /// Closes the port. Connections stay open.
  void stop();

  /// Records whose the connection from `remote` is, as "host:port". Until then it is a stranger's, which is
  /// closed after a while or to make room. False if that caller, or all clients together, have too many.
  bool claim(const std::string& remote, const Identity& caller);

  /// The certificates of all who are connected.
  [[nodiscard]] std::set<std::string> callers() const;
  void expel(const std::string& certificate);

 private:
  using Clock = std::chrono::steady_clock;

  struct Socket {
    std::shared_ptr<const Descriptor> descriptor;
    std::string host;
    Clock::time_point opened;
    std::shared_ptr<const void> server;
    std::string certificate;  ///< Empty for a stranger.
    std::string key_digest;
    std::shared_ptr<Intake> intake;  ///< Only a client's has one.
  };

  void watch(const std::stop_token& stop);
  void accept_from(int port);
  void drop_strangers();
  void bound_backlogs();

  const ServerLimits limits_;
  const Serve serve_;
  const std::function<void()> on_backlog_;
  std::vector<Descriptor> ports_;
  mutable std::mutex mutex_;
  std::map<std::string, Socket> sockets_;  ///< By remote address. Only watch() adds and removes.
  std::jthread watcher_;
};

}  // namespace tercet::rpc
