#include "net/rpc/link.pb.h"
#include "tests/net/trio.h"
#include "tests/support/errors.h"

namespace tercet::rpc {
namespace {

using test::fails_with;

/// Party 1's call to party 0.
std::unique_ptr<Call> open_call(const Connection& connection, v1::LaneCall::Purpose purpose,
                                std::uint64_t lane) {
  v1::LaneCall request;
  request.set_purpose(purpose);
  request.set_lane(lane);
  request.set_instance(1);
  std::unique_ptr<Call> call = connection.call(kLinkMethod);
  call->write(encode(request));
  v1::Frame accepted;
  call->expect(accepted);
  return call;
}

TEST(Link, ACopyOfAPartyGetsNoFramesAndCanHandItsLanesOver) {
  Trio trio;
  const Connection copy(trio.endpoints[0], trio.options[1].credentials);
  std::vector<std::array<std::unique_ptr<Call>, 2>> lanes;
  for (const v1::LaneCall::Purpose purpose : {v1::LaneCall::BULK, v1::LaneCall::EXPRESS})
    lanes.push_back({open_call(copy, v1::LaneCall::CONTROL, purpose), open_call(copy, purpose, purpose)});

  MeshChannel sender(trio[0], "copied");
  MeshChannel receiver(trio[1], "copied");
  for (const std::size_t size : {10, 3'000'000}) {
    std::vector<std::byte> message(size);
    sender.send(1, SharedBytes::copy_of(message), 7);
    EXPECT_EQ(receiver.receive(0, message), 7);
  }
  for (const auto& [control, frames] : lanes) {
    control->write_last(encode(v1::LaneCall()));
    Pieces frame;
    EXPECT_FALSE(frames->read(frame));
    EXPECT_NO_THROW(frames->finish());
  }
  EXPECT_NO_THROW(sender.check());
}

TEST(Link, ALaneNeedsItsControlCall) {
  const Trio trio;
  const Connection connection(trio.endpoints[0], trio.options[1].credentials);
  EXPECT_THAT([&] { open_call(connection, v1::LaneCall::BULK, 5); },
              fails_with(ErrorKind::unavailable, "the link was closed"));
}

TEST(Link, AMalformedFrameIsReportedAsCheating) {
  std::atomic<bool> reported = false;
  Trio trio({.on_cheating = [&](const Error& error) {
    EXPECT_THAT(error.what(), testing::HasSubstr("received a malformed frame from party 1"));
    reported = true;
  }});
  trio.stop(1);
  const auto babble = [](ServerCall& call) {
    v1::LaneCall request;
    call.expect(request);
    call.write(encode_frame({.kind = Frame::Kind::accepted, .sequence = 1}));
    if (request.purpose() == v1::LaneCall::EXPRESS) call.write(encode(request));
    Pieces last;
    call.read(last);
  };
  const Server broken({.party = 1,
                       .listen = trio.endpoints[1].address,
                       .credentials = trio.options[1].credentials,
                       .parties = trio.endpoints,
                       .methods = {{kLinkMethod, babble}}});
  EXPECT_TRUE(eventually([&] { return reported.load(); }));
}

}  // namespace
}  // namespace tercet::rpc
