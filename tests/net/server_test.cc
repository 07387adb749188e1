#include "tests/net/trio.h"
#include "tests/support/errors.h"

namespace tercet::rpc {
namespace {

using namespace std::chrono_literals;
using test::fails_with;

constexpr const char* kMethod = "/tercet.test.Test/Call";

/// A server with one method, and a connection to it.
class OneMethod {
 public:
  explicit OneMethod(std::function<void(ServerCall&)> handle)
      : server_({.listen = endpoint_.address,
                 .credentials = issue(authority_, {.name = "party 0", .party = 0}),
                 .parties = {endpoint_, endpoint_, endpoint_},
                 .client_trust = authority_.certificate,
                 .methods = {{kMethod, std::move(handle)}}}) {}

  [[nodiscard]] std::unique_ptr<Call> call(const char* method) const {
    return Connection(endpoint_, issue(authority_, {.name = "ada"})).call(method);
  }

 private:
  const Credentials authority_ = make_authority();
  const Endpoint endpoint_ = {0, free_loopback_addresses()[0], authority_.certificate};
  const Server server_;
};

TEST(Server, OneThatLacksACallIsToBeUpgraded) {
  const OneMethod server([](ServerCall&) {});
  EXPECT_THAT([&] { server.call("/tercet.test.Test/Later")->finish(); },
              fails_with(ErrorKind::refused, "upgrade"));
}

TEST(Server, ACallerThatStopsReadingIsCutOffButASlowHandlerIsNot) {
  std::promise<bool> cancelled_while_idle;
  const OneMethod server([&](ServerCall& call) {
    call.limit_writes(100ms);
    std::this_thread::sleep_for(300ms);
    const bool cancelled = call.cancelled();
    const std::vector<std::byte> bytes(1 << 20);
    while (call.write({SharedBytes::copy_of(bytes)})) {
    }
    cancelled_while_idle.set_value(cancelled);
  });
  const std::unique_ptr<Call> call = server.call(kMethod);
  EXPECT_FALSE(cancelled_while_idle.get_future().get());
  EXPECT_THAT([&] { call->finish(); }, fails_with(ErrorKind::unavailable, "gave up waiting"));
}

}  // namespace
}  // namespace tercet::rpc
