#include "net/rpc/connection.h"

#include <grpcpp/channel.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
#include <grpcpp/support/sync_stream.h>

#include <charconv>
#include <optional>

#include "net/rpc/connection_state.h"
#include "net/rpc/grpc_support.h"

namespace tercet::rpc {
namespace {

constexpr int kPatienceMilliseconds = 6000;

std::string target(const Address& address) {
  return (address.is_ipv4() ? "ipv4:" : address.is_ipv6() ? "ipv6:" : "dns:///") + address.text();
}

/// gRPC reports every failure below the call as UNAVAILABLE, so the cause has to be read from its text.
LinkError explain_transport(const Endpoint& endpoint, const std::string& text) {
  const auto says = [&](const char* part) { return text.find(part) != std::string::npos; };
  const auto unavailable = [&](Fault fault, const std::string& cause,
                               const char* cure = "Check that its mpc-party is running and can be reached.") {
    return LinkError(fault, ErrorKind::unavailable,
                     concat(endpoint.text(), " is unavailable: ", cause, ". ", cure));
  };
  // Under TLS 1.3 a caller's handshake is over before the server judges its certificate and hangs up.
  // That looks just like a party that died while being dialled, except that this one is still there.
  const bool hung_up = says("Socket closed") || says("reset by peer") || says("Broken pipe");
  if (says("failed to connect") && (hung_up || says("alert")) && answers_tls(endpoint.address)) {
    return {Fault::certificate, ErrorKind::refused,
            endpoint.text() +
                " did not accept the certificate presented to it. Ask its operator, whose log "
                "says why, to admit or pin that certificate."};
  }
  if (says("wrong version number"))
    return unavailable(Fault::port, "another kind of server has that port", "Check the address.");
  if (says("Connection refused")) return unavailable(Fault::port, "nothing listens there");
  if (says("DNS resolution"))
    return unavailable(Fault::name, "its name does not resolve", "Check the address.");
  if (says("No route to host") || says("is unreachable"))
    return unavailable(Fault::network, "there is no route to it");
  if (says("keepalive") || says("imed out") || says("imeout"))
    return unavailable(Fault::network, "it does not answer");
  if (hung_up || says("Cancelling all calls")) return unavailable(Fault::network, "it closed the connection");
  if (says("Handshake read failed")) return unavailable(Fault::network, "it does not answer");
  return unavailable(Fault::other, text);
}

LinkError explain(const Endpoint& endpoint, const grpc::Status& status) {
  const std::string text = status.error_message();
  switch (status.error_code()) {
    case grpc::StatusCode::UNIMPLEMENTED:
      return {
          Fault::version, ErrorKind::refused,
          endpoint.text() + " does not know this call. Check its address, or ask its operator to upgrade."};
    case grpc::StatusCode::RESOURCE_EXHAUSTED:
      return {Fault::other, ErrorKind::refused, concat(endpoint.text(), " has reached a limit: ", text)};
    case grpc::StatusCode::DEADLINE_EXCEEDED:
      return {Fault::network, ErrorKind::unavailable,
              endpoint.text() + " is unavailable: it did not answer in time"};
    default:
      if (text.find("Cancelled on the server side") == std::string::npos)
        return explain_transport(endpoint, text);
      return {Fault::other, ErrorKind::unavailable,
              endpoint.text() +
                  " gave up waiting for the client to send its request or to read its replies. "
                  "Send it whole, and read them as they come."};
  }
}

/// A party's own error. Two reasons are about the link.
[[noreturn]] void throw_answer(const Error& error) {
  if (error.reason() == Reason::wire_version) throw LinkError(Fault::version, error);
  if (error.reason() == Reason::untrusted) throw LinkError(Fault::certificate, error);
  throw error;
}

/// 0 unless it is there and a number.
unsigned trailing_number(const grpc::ClientContext& context, const char* key) {
  const auto& trailer = context.GetServerTrailingMetadata();
  const auto found = trailer.find(key);
  unsigned number = 0;
  if (found != trailer.end()) std::from_chars(found->second.begin(), found->second.end(), number);
  return number;
}

class GrpcCall final : public Call {
 public:
  GrpcCall(std::shared_ptr<const Connection::State> connection, const char* method,
           std::optional<std::chrono::milliseconds> deadline, const std::stop_token& stop)
      : connection_(std::move(connection)), on_stop_(stop, [this] { context_.TryCancel(); }) {
    if (deadline) context_.set_deadline(std::chrono::system_clock::now() + *deadline);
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
    connection_->check(context_, *status_);
  }

 private:
  std::shared_ptr<const Connection::State> connection_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer>> stream_;
  std::optional<grpc::Status> status_;
  std::stop_callback<std::function<void()>> on_stop_;
};

}  // namespace

void Connection::State::check(const grpc::ClientContext& context, const grpc::Status& status) const {
  if (status.ok()) return;
  if (const unsigned kind = trailing_number(context, kErrorKey); kind != 0)
    throw_answer(received_error(kind, trailing_number(context, kReasonKey), status.error_message()));
  if (const std::optional<LinkError> rejection = verdict->rejection()) throw LinkError(*rejection);
  throw explain(endpoint, status);
}

Connection::Connection(Endpoint endpoint, const Credentials& credentials, int wire_version) {
  prepare_grpc();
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

  const auto verdict = std::make_shared<Verdict>();
  grpc::experimental::TlsChannelCredentialsOptions tls;
  tls.set_verify_server_certs(false);  // vet_server() does, with revocations, and can say what is wrong.
  tls.set_check_call_host(false);
  set_up_tls(tls, credentials, endpoint.trust, [verdict, endpoint](const Verifier::Request& request) {
    const std::string own = to_string(request.peer_cert());
    const std::string chain = to_string(request.peer_cert_full_chain());
    verdict->reach(chain.starts_with(own) ? chain : own + chain, endpoint);
  });
  auto channel =
      grpc::CreateCustomChannel(target(endpoint.address), grpc::experimental::TlsCredentials(tls), settings);
  state_ = std::make_shared<State>(State{std::move(endpoint), wire_version, verdict, std::move(channel)});
}

std::unique_ptr<Call> Connection::call(const char* method, std::optional<std::chrono::milliseconds> deadline,
                                       const std::stop_token& stop) const {
  return std::make_unique<GrpcCall>(state_, method, deadline, stop);
}

const Endpoint& Connection::endpoint() const {
  return state_->endpoint;
}

std::string Connection::certificate() const {
  return state_->verdict->accepted();
}

}  // namespace tercet::rpc
