#pragma once

#include <chrono>
#include <string>

#include "net/rpc/limits.h"
#include "net/rpc/stream.h"

namespace tercet::rpc {

/// The caller's end of a call whose socket is read, and decrypted, by the thread that calls read(). One
/// thread at a time may do so. While none does, the callee's messages and pings wait.
class PolledCall {
 public:
  enum class Result { message, nothing, ended };

  /// Cancels the call unless it has ended.
  virtual ~PolledCall() = default;

  /// With no patience this never sleeps. It may give up early, and does after interrupt().
  virtual Result read(Pieces& message, std::chrono::milliseconds patience) = 0;

  /// Waits for the end of the call, and throws its error if it failed. For the thread that reads.
  virtual void finish() = 0;

  // These are safe from any thread, and never wait.

  virtual void interrupt() = 0;
  virtual void cancel() = 0;

  /// Writes the second message, which is the last.
  virtual void write_last(const Pieces& message) = 0;
};

/// Makes gRPC watch each socket only in the threads that wait for one of its calls. Otherwise one thread of
/// the process watches all, and a PolledCall works, but has to be woken by that thread.
///
/// It has no effect after any other use of gRPC, or if the process may not open a descriptor for everything
/// that a server with these limits allows. Each call that waits then needs one, and gRPC cannot do without.
void prefer_separate_polling(const ServerLimits& limits);

}  // namespace tercet::rpc
