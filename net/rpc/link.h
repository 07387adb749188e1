#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

#include "net/rpc/connection.h"
#include "net/rpc/shared_reader.h"

namespace tercet::rpc {

/// A number for a lane or an instance of a party, which no other has. Never 0.
std::uint64_t draw_id();

/// The way in from one peer: several connections ("lanes") that are kept up, and to which that
/// peer's Outbox writes. The receiver dials because gRPC lets only a caller choose the thread that
/// reads a socket. Each lane has its thread, and sessions may read the express lane in its place.
class Link {
 public:
  using Dial = std::function<Connection()>;
  using Accepts = std::function<bool(const std::string& certificate)>;

  struct Options {
    Dial dial;
    int lanes = 1;               ///< Besides the express lane.
    std::uint64_t instance = 0;  ///< This party's.
    SharedReader::Deliver deliver;
    std::function<void()> changed;           ///< problem() may have a new answer.
    std::function<void(const Error&)> lost;  ///< Frames that the peer sent may never arrive.
  };

  explicit Link(Options options);
  ~Link();

  /// Why some lane is down, if one is.
  [[nodiscard]] std::optional<LinkError> problem() const;

  /// Whether a lane has ever failed.
  [[nodiscard]] bool has_failed() const;

  /// The instance of the peer that last accepted a lane.
  [[nodiscard]] std::uint64_t peer_instance() const;

  /// Null while the express lane is down.
  [[nodiscard]] std::shared_ptr<SharedReader> express() const;

  /// Whether every lane that is up was shown this certificate.
  [[nodiscard]] bool reaches_only(const Identity& peer) const;

  /// Breaks the lanes that were shown a certificate which `accepts` refuses.
  void cut_unless(const Accepts& accepts);

  /// Asks the peer to end the lanes, and reads them to their ends, so that no session fails.
  void retire();
  [[nodiscard]] bool has_retired() const;

  /// Makes lanes that are down try again now.
  void hurry();

 private:
  struct Lane {
    // Both are set while the lane is up.
    PolledCall* control = nullptr;
    std::shared_ptr<SharedReader> reader;
    Identity peer;  ///< Of the call that is up.

    [[nodiscard]] bool up() const { return control != nullptr; }
  };

  void keep_up(Lane& lane, const std::stop_token& stop);
  bool attempt(Lane& lane, const std::stop_token& stop);
  void carry(Lane& lane, const Connection& connection, std::uint64_t peer_instance, PolledCall& control,
             const std::shared_ptr<PolledCall>& frames);

  const Options options_;

  mutable std::mutex mutex_;
  std::condition_variable retry_;
  std::vector<Lane> lanes_;  ///< The first is the express lane.
  std::uint64_t peer_instance_ = 0;
  LinkError problem_;
  bool has_failed_ = false;
  std::uint64_t hurried_ = 0;
  bool stopping_ = false;
  bool retiring_ = false;
  std::size_t retired_lanes_ = 0;
  std::vector<std::jthread> keepers_;
};

}  // namespace tercet::rpc
