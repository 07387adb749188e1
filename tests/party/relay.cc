#include "tests/party/relay.h"

#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>

#include "core/error.h"

namespace tercet::test {
namespace {

constexpr int kPollMilliseconds = 10;

sockaddr_in loopback(int port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

Descriptor new_socket() {
  return Descriptor(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
}

bool pass_on(int from, int to) {
  std::array<char, 1 << 16> bytes{};
  const ssize_t count = read(from, bytes.data(), bytes.size());
  return count > 0 && send(to, bytes.data(), count, MSG_NOSIGNAL) == count;
}

}  // namespace

Relay::Relay(int target_port) : listener_(new_socket()) {
  sockaddr_in address = loopback(0);
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  ensure(bind(listener_.get(), generic, size) == 0 && listen(listener_.get(), 1) == 0 &&
             getsockname(listener_.get(), generic, &size) == 0,
         "the relay cannot listen");
  port_ = ntohs(address.sin_port);
  thread_ = std::jthread([this, target_port](const std::stop_token& stop) { carry(stop, target_port); });
}

void Relay::carry(const std::stop_token& stop, int target_port) {
  for (pollfd caller = {listener_.get(), POLLIN}; poll(&caller, 1, kPollMilliseconds) <= 0;) {
    if (stop.stop_requested()) return;
  }
  const Descriptor near(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  const Descriptor far = new_socket();
  const sockaddr_in target = loopback(target_port);
  if (connect(far.get(), reinterpret_cast<const sockaddr*>(&target), sizeof target) != 0) return;
  while (!stop.stop_requested()) {
    std::array<pollfd, 2> ends = {{{near.get(), POLLIN}, {far.get(), POLLIN}}};
    if (poll(ends.data(), silent_ ? 0 : ends.size(), kPollMilliseconds) <= 0) continue;
    if (ends[0].revents != 0 && !pass_on(near.get(), far.get())) return;
    if (ends[1].revents != 0 && !pass_on(far.get(), near.get())) return;
  }
}

}  // namespace tercet::test
