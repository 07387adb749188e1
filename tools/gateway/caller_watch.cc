#include "tools/gateway/caller_watch.h"

#include <poll.h>
#include <sys/eventfd.h>

#include <array>

#include "core/error.h"

namespace tercet::gateway {

CallerWatch::CallerWatch(int socket) : done_(eventfd(0, EFD_CLOEXEC)) {
  ensure(static_cast<bool>(done_), "cannot watch a connection: ", system_reason());
  watcher_ = std::jthread([this, socket] {
    std::array<pollfd, 2> watched = {{{socket, POLLRDHUP}, {done_.get(), POLLIN}}};
    while (poll(watched.data(), watched.size(), -1) < 0 && errno == EINTR) {
    }
    if (watched[0].revents != 0) left_.request_stop();
  });
}

CallerWatch::~CallerWatch() {
  eventfd_write(done_.get(), 1);
}

}  // namespace tercet::gateway
