#pragma once

#include <exception>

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

  /// Makes the peers' calls throw. Returns the session's first error, which is what they throw.
  virtual Error abort(const std::exception& error) = 0;
};

}  // namespace tercet
