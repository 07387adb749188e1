#include <grpcpp/channel.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
#include <grpcpp/support/sync_stream.h>

#include <atomic>

#include "tests/net/trio.h"

namespace tercet::rpc {
namespace {

TEST(Server, DoesNotInflateAMessagePastItsLimit) {
  constexpr const char* kMethod = "/tercet.test.Test/Call";
  const Credentials authority = make_authority();
  const Endpoint endpoint = {0, free_loopback_addresses()[0], authority.certificate};
  std::atomic<std::size_t> received = 0;
  const auto read = [&](ServerCall& call) {
    if (Pieces message; call.read(message)) received = total_size(message);
  };
  const Server server({.listen = endpoint.address,
                       .credentials = issue(authority, {.name = "party 0", .party = 0}),
                       .client_trust = authority.certificate,
                       .methods = {{.name = kMethod, .handle = read, .versioned = false}},
                       .limits = {.message_mib = 1}});

  // Tercet's own Connection never compresses.
  const Credentials ada = issue(authority, {.name = "ada"});
  grpc::ChannelArguments settings;
  settings.SetSslTargetNameOverride(party_host_name(0));
  settings.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  const auto channel = grpc::CreateCustomChannel(
      "ipv4:" + endpoint.address.text(),
      grpc::SslCredentials({authority.certificate, ada.key, ada.certificate}), settings);
  const auto send = [&](std::size_t size, grpc_compression_algorithm algorithm) {
    grpc::ClientContext context;
    context.set_compression_algorithm(algorithm);
    const std::unique_ptr<grpc::ClientReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer>> stream(
        grpc::internal::ClientReaderWriterFactory<grpc::ByteBuffer, grpc::ByteBuffer>::Create(
            channel.get(), {kMethod, grpc::internal::RpcMethod::BIDI_STREAMING}, &context));
    const grpc::Slice zeros(std::string(size, '\0'));
    stream->Write(grpc::ByteBuffer(&zeros, 1));
    return stream->Finish().ok();
  };
  EXPECT_TRUE(send(1000, GRPC_COMPRESS_NONE));
  EXPECT_EQ(received, 1000);
  EXPECT_FALSE(send(8 << 20, GRPC_COMPRESS_GZIP));
  EXPECT_LE(received, 1 << 20);
}

}  // namespace
}  // namespace tercet::rpc
