#pragma once

#include <stop_token>
#include <thread>

#include "client/cancellation.h"
#include "core/descriptor.h"

namespace tercet::gateway {

/// While it lasts, this thread's work is cancelled once the other end of `socket` closes.
class CallerWatch {
 public:
  explicit CallerWatch(int socket);
  ~CallerWatch();

 private:
  std::stop_source left_;
  Cancellable cancellable_{left_.get_token()};
  Descriptor done_;
  std::jthread watcher_;
};

}  // namespace tercet::gateway
