#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <string>

#include "net/channel.h"
#include "tercet/error.h"

namespace tercet {

/// A channel that the three parties open under one id, and that each ends for itself or for all.
class SessionChannel : public Channel {
 public:
  /// Throws if the session has failed or was cancelled. For a thread that is waiting for something else.
  virtual void check() = 0;

  /// Ends this party's part. What it has sent is still delivered.
  virtual void finish() = 0;

  /// Makes the peers' calls throw. Returns the session's first error, which is what they throw, or
  /// `error` if only that is `cheating`.
  virtual Error abort(const std::exception& error) = 0;
};

/// Opens this party's end of a session, which must fail soon after `cancelled` has said yes.
using OpenSession =
    std::function<std::unique_ptr<SessionChannel>(const std::string& id, std::function<bool()> cancelled)>;

}  // namespace tercet
