#include "net/rpc/server.h"

#include <grpcpp/impl/service_type.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_context.h>
#include <grpcpp/support/method_handler.h>
#include <grpcpp/support/sync_stream.h>

#include <atomic>
#include <condition_variable>
#include <map>
#include <thread>

#include "net/rpc/grpc_support.h"

namespace tercet::rpc {
namespace {

using GrpcStream = grpc::ServerReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer>;

constexpr int kLargestMessage = 64 << 20;
constexpr int kMostThreads = 2048;
constexpr std::size_t kRememberedCallers = 1024;

class GrpcServerCall final : public ServerCall {
 public:
  GrpcServerCall(grpc::ServerContext& context, GrpcStream& stream, const Identity& caller)
      : context_(context), stream_(stream), caller_(caller) {}

  bool read(Pieces& message) override { return read_pieces(stream_, message); }
  [[nodiscard]] const Identity& caller() const override { return caller_; }
  [[nodiscard]] bool cancelled() const override { return context_.IsCancelled(); }

  bool write(const Pieces& message) override {
    ++writes_;
    const bool written = stream_.Write(to_buffer(message));
    ++writes_;
    return written;
  }

  void limit_writes(std::chrono::milliseconds patience) override {
    watchdog_ = std::jthread([this, patience](const std::stop_token& stop) { watch(stop, patience); });
  }

  void expect(google::protobuf::MessageLite& message) override {
    Pieces pieces;
    if (!read(pieces)) fail(ErrorKind::unavailable, "the caller left in the middle of its call");
    decode(pieces, message);
  }

 private:
  void watch(const std::stop_token& stop, std::chrono::milliseconds patience) {
    constexpr int kLooks = 10;
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any stopped;
    std::uint64_t seen = 0;
    for (int stuck = 0; stuck < kLooks;) {
      if (stopped.wait_for(lock, stop, patience / kLooks, [&] { return stop.stop_requested(); })) return;
      const std::uint64_t now = writes_;
      stuck = now == seen && now % 2 == 1 ? stuck + 1 : 0;
      seen = now;
    }
    context_.TryCancel();
  }

  grpc::ServerContext& context_;
  GrpcStream& stream_;
  const Identity& caller_;
  std::atomic<std::uint64_t> writes_ = 0;  ///< Starts and ends, so it is odd during a write.
  std::jthread watchdog_;
};

grpc::StatusCode status_code(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::bad_input:
      return grpc::StatusCode::INVALID_ARGUMENT;
    case ErrorKind::unavailable:
      return grpc::StatusCode::UNAVAILABLE;
    case ErrorKind::refused:
      return grpc::StatusCode::PERMISSION_DENIED;
    case ErrorKind::cheating:
      return grpc::StatusCode::ABORTED;
    default:
      return grpc::StatusCode::INTERNAL;
  }
}

void check_version(const grpc::ServerContext& context) {
  const auto version = context.client_metadata().find(kVersionKey);
  if (version == context.client_metadata().end() || version->second != std::to_string(kWireVersion)) {
    fail(ErrorKind::refused, "the caller does not speak wire version ", kWireVersion,
         ", as this party does. Upgrade the older of the two.");
  }
}

}  // namespace

class Server::Service final : public grpc::Service {
 public:
  explicit Service(ServerOptions options) : options_(std::move(options)) {
    // What a generated service does, but with messages left as the buffers that gRPC holds.
    using Handler = grpc::internal::BidiStreamingHandler<Service, grpc::ByteBuffer, grpc::ByteBuffer>;
    for (const Method& method : options_.methods) {
      const auto handle = [&method](Service* self, grpc::ServerContext* context, GrpcStream* stream) {
        return self->serve(method, *context, *stream);
      };
      AddMethod(new grpc::internal::RpcServiceMethod(method.name, grpc::internal::RpcMethod::BIDI_STREAMING,
                                                     new Handler(handle, this)));
    }

    grpc::SslServerCredentialsOptions tls(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
    tls.pem_key_cert_pairs = {{options_.credentials.key, options_.credentials.certificate}};
    tls.pem_root_certs = options_.client_trust;
    for (const Endpoint& party : options_.parties) {
      if (tls.pem_root_certs.find(party.trust) == std::string::npos) tls.pem_root_certs += party.trust;
    }

    grpc::ServerBuilder builder;
    for (const auto& [name, value] : kCommonSettings) builder.AddChannelArgument(name, value);
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 15000);
    builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, 15000);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);
    builder.SetMaxReceiveMessageSize(kLargestMessage);
    builder.SetResourceQuota(grpc::ResourceQuota().SetMaxThreads(kMostThreads));
    builder.AddListeningPort(options_.listen.text(), grpc::SslServerCredentials(tls));
    builder.RegisterService(this);
    server_ = builder.BuildAndStart();
    if (!server_) {
      check_can_listen(options_.listen);
      fail(ErrorKind::bad_input, "cannot listen on ", options_.listen.text(),
           " with this certificate. Set GRPC_VERBOSITY=error for gRPC's reason.");
    }
  }

  ~Service() override { server_->Shutdown(std::chrono::system_clock::now()); }

 private:
  grpc::Status serve(const Method& method, grpc::ServerContext& context, GrpcStream& stream) {
    Identity caller;
    try {
      caller = authenticate(context);
      check_version(context);
      GrpcServerCall call(context, stream, caller);
      method.handle(call);
      return grpc::Status::OK;
    } catch (const std::exception& thrown) {
      const Error error = attribute(options_.party, thrown);
      if (options_.on_failure) options_.on_failure(method.name, caller, error);
      context.AddTrailingMetadata(kErrorKey, std::to_string(static_cast<int>(error.kind())));
      return {status_code(error.kind()), error.what()};
    }
  }

  /// TLS has accepted the certificate under some trust file. It must be the one for what the certificate
  /// claims, or whoever may name one party could also name another, or an owner.
  Identity authenticate(const grpc::ServerContext& context) {
    const auto found = context.auth_context()->FindPropertyValues(GRPC_X509_PEM_CERT_PROPERTY_NAME);
    if (found.empty()) fail(ErrorKind::refused, "the caller presented no certificate");
    const std::string certificate(found.front().data(), found.front().size());

    const std::lock_guard lock(mutex_);
    if (const auto known = callers_.find(certificate); known != callers_.end()) return known->second;
    const Identity identity = read_identity(certificate);
    if (!is_trusted(certificate,
                    identity.party ? options_.parties.at(*identity.party).trust : options_.client_trust)) {
      fail(ErrorKind::refused, "the certificate of \"", identity.name, "\" is not trusted for ",
           identity.party ? concat("party ", *identity.party) : "a client");
    }
    if (callers_.size() == kRememberedCallers) callers_.clear();
    return callers_[certificate] = identity;
  }

  ServerOptions options_;
  std::mutex mutex_;
  std::map<std::string, Identity> callers_;
  std::unique_ptr<grpc::Server> server_;
};

Server::Server(ServerOptions options) {
  prepare_grpc();
  check_can_listen(options.listen);
  service_ = std::make_unique<Service>(std::move(options));
}

Server::~Server() = default;

}  // namespace tercet::rpc
