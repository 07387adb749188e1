#include "net/rpc/link.pb.h"
#include "tests/net/trio.h"
#include "tests/support/errors.h"
#include "tests/support/paths.h"

namespace tercet::rpc {
namespace {

using test::fails_with;

auto linking(const Endpoint& endpoint, const Credentials& credentials, int version = kWireVersion) {
  return [=] {
    const std::unique_ptr<Call> call = Connection(endpoint, credentials, version).call(kLinkMethod);
    call->write(encode(v1::LaneCall()));
    v1::Frame accepted;
    call->expect(accepted);
    EXPECT_EQ(accepted.header().kind(), v1::FrameHeader::ACCEPTED);
  };
}

TEST(Access, OnlyTheOtherPartiesMayLink) {
  const Trio trio;
  const Endpoint& first = trio.endpoints[0];
  EXPECT_NO_THROW(linking(first, trio.options[1].credentials)());
  EXPECT_THAT(linking(first, trio.options[0].credentials),
              fails_with(ErrorKind::refused, "only the other two"));
  EXPECT_THAT(linking(first, issue(trio.authority, {.name = "party 1", .roles = {"admin"}})),
              fails_with(ErrorKind::refused, "only the other two"));
}

TEST(Access, MissingForeignAndExpiredCertificatesAreRefused) {
  const Trio trio;
  const Identity second = {.name = "party 1", .party = 1};
  for (const Credentials& credentials : {Credentials{}, issue(make_authority(), second),
                                         issue(trio.authority, second, std::chrono::days(-1))}) {
    EXPECT_THAT(linking(trio.endpoints[0], credentials),
                fails_with(ErrorKind::refused, trio.endpoints[0].text() + " did not accept the certificate"));
  }
}

TEST(Access, TheCallerChecksWhoAnswers) {
  const Trio trio;
  const Credentials& caller = trio.options[2].credentials;
  EXPECT_THAT(linking({1, trio.endpoints[0].address, trio.authority.certificate}, caller),
              fails_with(ErrorKind::refused, "is not party 1's"));
  EXPECT_THAT(linking({0, trio.endpoints[0].address, make_authority().certificate}, caller),
              fails_with(ErrorKind::refused, "not trusted here"));
}

TEST(Access, OneOperatorsAuthorityCannotNameAnotherPartyOrAnOwner) {
  Trio trio;
  const Credentials second_operator = make_authority();
  trio.stop(0);
  trio.endpoints[1].trust = second_operator.certificate;
  trio.start(0);
  const auto as = [&](const Identity& identity) {
    return linking(trio.endpoints[0], issue(second_operator, identity));
  };
  EXPECT_NO_THROW(as({.name = "own", .party = 1})());
  const auto rejected = fails_with(ErrorKind::refused, "did not accept the certificate");
  EXPECT_THAT(as({.name = "other", .party = 2}), rejected);
  EXPECT_THAT(trio.refusals(), testing::HasSubstr("not trusted for party 2"));
  EXPECT_THAT(as({.name = "owner", .roles = {"owner"}}), rejected);
  EXPECT_THAT(trio.refusals(), testing::HasSubstr("not trusted for a client"));
}

TEST(Access, AnotherWireVersionIsRefused) {
  const Trio trio;
  EXPECT_THAT(linking(trio.endpoints[0], trio.options[1].credentials, kWireVersion + 1),
              fails_with(ErrorKind::refused, "wire version 2"));
}

TEST(Certificates, FilesAreCheckedWhenLoaded) {
  const test::TemporaryFolder folder;
  const Credentials authority = make_authority();
  const Credentials good = issue(authority, {.name = "ada", .roles = {"client", "owner"}});
  const Credentials old = issue(authority, {.name = "old"}, std::chrono::days(-1));
  const auto loading = [&](const std::string& certificate, const std::string& key) {
    return [=, &folder] {
      return load_credentials(folder.write("a.crt", certificate), folder.write("a.key", key));
    };
  };
  const Identity identity = read_identity(loading(good.certificate, good.key)().certificate);
  EXPECT_EQ(identity.name, "ada");
  EXPECT_THAT(identity.roles, testing::ElementsAre("client", "owner"));
  EXPECT_FALSE(identity.party);
  EXPECT_THAT(loading(good.certificate, old.key), fails_with(ErrorKind::bad_input, "is not the key of"));
  EXPECT_THAT(loading(old.certificate, old.key), fails_with(ErrorKind::bad_input, "a.crt has expired"));
  EXPECT_THAT(loading("", good.key), fails_with(ErrorKind::bad_input, "a.crt holds no PEM certificate"));
  EXPECT_THAT(loading(good.certificate, ""), fails_with(ErrorKind::bad_input, "a.key holds no PEM private"));
}

TEST(Address, ReadsNamesAndBothKindsOfNumber) {
  for (const char* text : {"localhost:1", "a-b.example:65535", "192.0.2.1:7000", "[2001:db8::1]:7000"}) {
    EXPECT_EQ(Address::parse(text).text(), text);
  }
  for (const char* text : {"", "host", "host:", ":1", "host:0", "host:65536", "host:1x", "::1:80", "[host]:1",
                           "1.2.3:4", "a b:1", "unix:/tmp/x:1"}) {
    EXPECT_THAT([&] { Address::parse(text); }, fails_with(ErrorKind::bad_input, "is not an address")) << text;
  }
}

TEST(Frame, IsTheMessageThatTheProtoFileDescribes) {
  const std::string payload(300, 'x');
  v1::Frame message;
  decode(encode_frame({.kind = Frame::Kind::data,
                       .session = "s",
                       .offset = 7,
                       .payload = {SharedBytes::copy_of(std::as_bytes(std::span(payload)))}}),
         message);
  EXPECT_EQ(message.header().kind(), v1::FrameHeader::DATA);
  EXPECT_EQ(message.payload(), payload);

  Pieces pieces = encode(message);
  const Frame frame = decode_frame(pieces);
  EXPECT_EQ(frame.offset, 7);
  EXPECT_EQ(total_size(frame.payload), payload.size());
  for (const std::size_t size : {pieces[0].size - 1, std::size_t{3}, std::size_t{0}}) {
    pieces[0].size = size;
    EXPECT_THAT([&] { decode_frame(pieces); }, fails_with(ErrorKind::cheating, "malformed"));
  }
}

}  // namespace
}  // namespace tercet::rpc
