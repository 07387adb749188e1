#include <netinet/in.h>
#include <poll.h>

#include "net/rpc/health.h"
#include "net/rpc/link.pb.h"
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
  explicit OneMethod(std::function<void(ServerCall&)> handle, const ServerLimits& limits = {},
                     const char* host = "127.0.0.1")
      : endpoint{0, {host, free_loopback_addresses()[0].port}, authority.certificate},
        trust{issue(authority, {.name = "party 0", .party = 0}),
              {endpoint, endpoint, endpoint},
              authority.certificate},
        server({.listen = endpoint.address,
                .credentials = trust.credentials,
                .parties = trust.parties,
                .client_trust = trust.client_trust,
                .methods = {{kMethod, std::move(handle)}, health_method([this] { return serving.load(); })},
                .limits = limits}) {}

  [[nodiscard]] Connection connect(const std::string& name = "ada") const {
    return {endpoint, issue(authority, {.name = name})};
  }
  [[nodiscard]] std::unique_ptr<Call> call(const char* method) const { return connect().call(method); }

  std::atomic<bool> serving = true;
  const Credentials authority = make_authority();
  const Endpoint endpoint;
  Trust trust;
  Server server;
};

/// Answers with the caller's roles, at once and after each message.
void echo(ServerCall& call) {
  std::string roles;
  for (const std::string& role : call.caller().roles) roles += role + ' ';
  v1::FrameHeader answer;
  answer.set_message(roles);
  for (Pieces message; call.write(encode(answer)) && call.read(message);) {
  }
}

std::string hear(Call& call) {
  v1::FrameHeader answer;
  call.expect(answer);
  return answer.message();
}

std::unique_ptr<Call> begin(const Connection& connection) {
  std::unique_ptr<Call> call = connection.call(kMethod);
  hear(*call);
  return call;
}

bool can_begin(const Connection& connection) try {
  return begin(connection) != nullptr;
} catch (const Error&) {
  return false;
}

Descriptor connect_without_tls(const Address& address) {
  Descriptor stranger(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in to = {AF_INET, htons(address.port), {htonl(INADDR_LOOPBACK)}};
  EXPECT_EQ(connect(stranger.get(), reinterpret_cast<const sockaddr*>(&to), sizeof to), 0);
  return stranger;
}

bool is_closed(const Descriptor& socket) {
  pollfd watched = {socket.get(), POLLRDHUP};
  return poll(&watched, 1, 0) == 1;
}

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

TEST(Server, ASilentCallerIsCutOffUnlessTheHandlerIsPatient) {
  const auto gave_up = fails_with(ErrorKind::unavailable, "gave up waiting");
  const OneMethod mid_stream(
      [](ServerCall& each) {
        each.limit_writes(kEndlessPatience);
        echo(each);
      },
      {.idle = 100ms});
  const std::unique_ptr<Call> call = begin(mid_stream.connect());
  call->write({});
  EXPECT_THAT([&] { call->finish(); }, gave_up);

  const OneMethod patient(
      [](ServerCall& each) {
        each.limit_reads(kEndlessPatience);
        each.limit_writes(kEndlessPatience);
        echo(each);
      },
      {.first_message = 3s, .idle = 100ms});
  const std::unique_ptr<Call> waiting = begin(patient.connect());
  const Descriptor stranger = connect_without_tls(patient.endpoint.address);
  EXPECT_THAT([&] { patient.call(kHealthMethod)->finish(); }, gave_up);
  EXPECT_TRUE(eventually([&] { return is_closed(stranger); }));
  waiting->write({});
  EXPECT_NO_THROW(hear(*waiting));
}

TEST(Server, ACallEndsAtItsDeadline) {
  const OneMethod server(echo);
  EXPECT_THAT([&] { server.connect().call(kMethod, 200ms)->finish(); },
              fails_with(ErrorKind::unavailable, "in time"));
}

TEST(Server, OneClientsCallsLeaveRoomForOthersAndAllLeaveRoomForPeers) {
  const OneMethod server(echo, {.calls = 3, .client_calls = 2});
  const auto too_many = fails_with(ErrorKind::unavailable, "too many calls");
  const Connection ada = server.connect();
  const Connection bob = server.connect("bob");
  std::array held = {begin(ada), begin(ada), begin(bob)};
  EXPECT_THAT([&] { begin(bob); }, too_many);
  EXPECT_TRUE(can_begin({server.endpoint, issue(server.authority, {.name = "party 1", .party = 1})}));
  held[2].reset();
  EXPECT_TRUE(eventually([&] { return can_begin(bob); }));
  EXPECT_THAT([&] { begin(ada); }, too_many);
}

TEST(Server, ConnectionsAreCappedAndComeFreeWhenClosed) {
  const OneMethod server(echo, {.connections = 2, .client_connections = 1});
  const auto too_many = fails_with(ErrorKind::unavailable, "too many connections");
  const Credentials ada = issue(server.authority, {.name = "ada"});
  std::unique_ptr<Call> first = begin({server.endpoint, ada});
  EXPECT_THAT([&] { begin({server.endpoint, ada}); }, too_many);
  const std::unique_ptr<Call> second = begin(server.connect("bob"));
  EXPECT_THAT([&] { begin(server.connect("eve")); }, too_many);
  first.reset();
  EXPECT_TRUE(eventually([&] { return can_begin({server.endpoint, ada}); }));
}

TEST(Server, ConnectionsThatSayNothingGiveWayToAClient) {
  const OneMethod server(echo);
  std::vector<Descriptor> strangers(260);
  for (Descriptor& stranger : strangers) stranger = connect_without_tls(server.endpoint.address);
  EXPECT_TRUE(can_begin(server.connect()));
  EXPECT_TRUE(is_closed(strangers.front()));
  EXPECT_FALSE(is_closed(strangers.back()));
}

TEST(Server, AMessageOverTheLimitIsRefused) {
  const OneMethod server(echo, {.message_mib = 1});
  const std::unique_ptr<Call> call = begin(server.connect());
  call->write({SharedBytes::copy_of(std::vector<std::byte>((1 << 20) + 1))});
  EXPECT_THAT([&] { call->finish(); }, fails_with(ErrorKind::refused, "has reached a limit"));
}

TEST(Server, ServesOverIpv6) {
  try {
    check_can_listen({"::1", free_loopback_addresses()[0].port});
  } catch (const Error&) {
    GTEST_SKIP() << "this machine has no IPv6";
  }
  EXPECT_NO_THROW(begin(OneMethod(echo, {}, "::1").connect()));
}

TEST(Server, AnswersHealthChecksOfAnyWireVersion) {
  OneMethod server(echo);
  EXPECT_TRUE(is_serving({server.endpoint, issue(server.authority, {.name = "probe"}), 0}, 1min));
  server.serving = false;
  EXPECT_FALSE(is_serving(server.connect(), 1min));
  EXPECT_THAT(
      [&] {
        is_serving({server.endpoint, self_sign({.name = "eve"}, std::chrono::days(1))}, 1min);
      },
      fails_with(ErrorKind::refused, "did not accept"));
}

TEST(Server, AnAdmittedClientHasTheOperatorsRolesNotItsOwn) {
  OneMethod server(echo);
  const Credentials ada = self_sign({.name = "ada", .roles = {"admin"}}, std::chrono::days(1));
  EXPECT_FALSE(can_begin({server.endpoint, ada}));
  server.trust.roster.clients[read_identity(ada.certificate).fingerprint] = {"ada", {"analyst"}};
  server.server.update(server.trust);
  EXPECT_EQ(hear(*Connection(server.endpoint, ada).call(kMethod)), "analyst ");
  EXPECT_FALSE(can_begin({server.endpoint, issue(ada, {.name = "ada", .roles = {"admin"}})}));
}

TEST(Server, AnAuthorityCanNeitherOverruleTheRosterNorNameThePartyItself) {
  OneMethod server(echo);
  const Credentials ada = issue(server.authority, {.name = "ada", .roles = {"admin"}});
  server.trust.roster.clients["of the same key with another signature"] = {
      "ada", {"client"}, read_identity(ada.certificate).key_digest};
  server.server.update(server.trust);
  EXPECT_FALSE(can_begin({server.endpoint, ada}));
  EXPECT_FALSE(can_begin({server.endpoint, issue(server.authority, {.name = "party 0", .party = 0})}));
  EXPECT_TRUE(can_begin(server.connect("bob")));
}

TEST(Server, ARevokedClientLosesItsOpenCallsAndOthersKeepTheirsThroughARotation) {
  OneMethod server(echo);
  const Credentials eve = issue(server.authority, {.name = "eve"});
  const std::array calls = {begin(server.connect()), begin({server.endpoint, eve}),
                            begin(server.connect("bob"))};
  server.trust.roster.revoked = {{{read_identity(eve.certificate).key_digest, "eve"}}, {"bob"}};
  for (int rotation = 0; rotation < 3; ++rotation) {
    server.trust.credentials = issue(server.authority, {.name = "party 0", .party = 0});
    server.server.update(server.trust);
  }
  for (const int revoked : {1, 2}) {
    EXPECT_THAT([&] { calls.at(revoked)->finish(); },
                fails_with(ErrorKind::unavailable, "closed the connection"));
  }
  EXPECT_FALSE(can_begin({server.endpoint, eve}));
  EXPECT_FALSE(can_begin(server.connect("bob")));
  calls[0]->write({});
  EXPECT_NO_THROW(hear(*calls[0]));

  const Connection later = server.connect();
  begin(later);
  EXPECT_EQ(read_identity(later.certificate()).fingerprint,
            read_identity(server.trust.credentials.certificate).fingerprint);
}

}  // namespace
}  // namespace tercet::rpc
