#include "net/rpc/connection.h"

#include <grpcpp/channel.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
#include <grpcpp/support/sync_stream.h>

#include <optional>

#include "net/rpc/grpc_support.h"

namespace tercet::rpc {
namespace {

constexpr int kPatienceMilliseconds = 6000;

std::string target(const Address& address) {
  return (address.is_ipv4() ? "ipv4:" : address.is_ipv6() ? "ipv6:" : "dns:///") + address.text();
}

/// gRPC reports every failure below the call as UNAVAILABLE, so the cause has to be read from its text.
Error explain(const Endpoint& endpoint, const grpc::Status& status) {
  const std::string text = status.error_message();
  const auto says = [&](const char* part) { return text.find(part) != std::string::npos; };
  const auto refused = [&](const auto&... parts) {
    return Error(ErrorKind::refused, concat(endpoint.text(), parts...));
  };
  if (status.error_code() == grpc::StatusCode::UNIMPLEMENTED) {
    return refused(" does not know this call, so it runs an older Tercet. Ask its operator to upgrade.");
  }
  if (status.error_code() == grpc::StatusCode::RESOURCE_EXHAUSTED) {
    return refused(" has reached a limit: ", text);
  }
  if (says("Cancelled on the server side")) {  // By ServerCall::limit_writes().
    return {ErrorKind::unavailable,
            endpoint.text() + " gave up waiting for the client to read its replies. Read them as they come."};
  }
  if (says("is not in peer certificate")) {
    return refused(" has a certificate that is not party ", endpoint.party,
                   "'s. Check the order of the addresses in the configuration.");
  }
  if (says("certificate verify failed")) {
    return refused(" has a certificate that has expired or is not trusted here. Check that the `trust` file ",
                   "is from the same cluster.");
  }
  // Under TLS 1.3 a caller's handshake is over before the server judges its certificate and hangs up.
  // That looks just like a party that died while being dialled, except that this one is still there.
  const bool hung_up = says("Socket closed") || says("reset by peer") || says("Broken pipe");
  if (says("failed to connect") && (hung_up || says("alert")) && answers_tls(endpoint.address)) {
    return refused(" did not accept the certificate presented to it. Use one that this cluster trusts.");
  }
  if (says("wrong version number")) {
    return {ErrorKind::unavailable,
            endpoint.text() + " is unavailable: another kind of server has that port. Check the address."};
  }
  const std::string cause = says("Connection refused")                ? "nothing listens there"
                            : says("DNS resolution")                  ? "its name does not resolve"
                            : says("keepalive") || says("imed out")   ? "it does not answer"
                            : hung_up || says("Cancelling all calls") ? "it closed the connection"
                                                                      : text;
  return {ErrorKind::unavailable, concat(endpoint.text(), " is unavailable: ", cause,
                                         ". Check that its mpc-party is running and can be reached.")};
}

}  // namespace

struct Connection::State {
  Endpoint endpoint;
  int wire_version;
  std::shared_ptr<grpc::Channel> channel;
};

class Connection::GrpcCall final : public Call {
 public:
  GrpcCall(std::shared_ptr<const State> connection, const char* method) : connection_(std::move(connection)) {
    context_.AddMetadata(kVersionKey, std::to_string(connection_->wire_version));
    // What a generated stub does, but with messages left as the buffers that gRPC holds.
    stream_.reset(grpc::internal::ClientReaderWriterFactory<grpc::ByteBuffer, grpc::ByteBuffer>::Create(
        connection_->channel.get(), {method, grpc::internal::RpcMethod::BIDI_STREAMING}, &context_));
  }

  ~GrpcCall() override {
    if (status_) return;
    context_.TryCancel();
    stream_->Finish();
  }

  bool read(Pieces& message) override { return read_pieces(*stream_, message); }
  bool write(const Pieces& message) override { return stream_->Write(to_buffer(message)); }
  void cancel() override { context_.TryCancel(); }

  bool write_last(const Pieces& message) override {
    return stream_->Write(to_buffer(message), grpc::WriteOptions().set_last_message());
  }

  void expect(google::protobuf::MessageLite& message) override {
    Pieces pieces;
    if (!read(pieces)) {
      finish();
      fail(ErrorKind::internal, connection_->endpoint.text(), " ended a call without an answer");
    }
    decode(pieces, message);
  }

  void finish() override {
    if (!status_) {
      for (Pieces unread; read(unread);) {
      }
      status_ = stream_->Finish();
    }
    if (status_->ok()) return;
    const auto& trailer = context_.GetServerTrailingMetadata();
    const auto kind = trailer.find(kErrorKey);
    if (kind == trailer.end() || kind->second.size() != 1) throw explain(connection_->endpoint, *status_);
    throw Error(error_kind(*kind->second.data() - '0'), status_->error_message());
  }

 private:
  std::shared_ptr<const State> connection_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer>> stream_;
  std::optional<grpc::Status> status_;
};

Connection::Connection(Endpoint endpoint, const Credentials& credentials, int wire_version) {
  prepare_grpc();
  // gRPC would fall back on the system's authorities.
  ensure(!endpoint.trust.empty(), "no certificate is trusted for ", endpoint.text());
  grpc::ChannelArguments settings;
  for (const auto& [name, value] : kCommonSettings) settings.SetInt(name, value);
  settings.SetSslTargetNameOverride(party_host_name(endpoint.party));
  settings.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kPatienceMilliseconds);
  settings.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, kPatienceMilliseconds);  // In fact the time to connect.
  settings.SetInt(GRPC_ARG_DNS_ARES_QUERY_TIMEOUT_MS, kPatienceMilliseconds);
  settings.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);  // Or equal channels would share one connection.
  settings.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  settings.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  settings.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  settings.SetMaxReceiveMessageSize(1 << 30);
  auto channel = grpc::CreateCustomChannel(
      target(endpoint.address),
      grpc::SslCredentials({endpoint.trust, credentials.key, credentials.certificate}), settings);
  state_ = std::make_shared<State>(State{std::move(endpoint), wire_version, std::move(channel)});
}

std::unique_ptr<Call> Connection::call(const char* method) const {
  return std::make_unique<GrpcCall>(state_, method);
}

}  // namespace tercet::rpc
