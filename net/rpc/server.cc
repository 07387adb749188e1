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
#include <list>
#include <thread>

#include "net/rpc/call_table.h"
#include "net/rpc/grpc_support.h"
#include "net/rpc/listener.h"
#include "net/rpc/polled_call.h"

namespace tercet::rpc {
namespace {

using GrpcStream = grpc::ServerReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer>;

using namespace std::chrono_literals;

/// Beyond those of the calls that are allowed, so that one too many gets Tercet's own refusal.
constexpr int kSpareThreads = 256;
constexpr int kIdleConnectionMilliseconds = 10 * 60 * 1000;
constexpr std::chrono::milliseconds kWatchPeriod = 250ms;

class GrpcServerCall final : public ServerCall {
 public:
  GrpcServerCall(grpc::ServerContext& context, GrpcStream& stream, const Identity& caller,
                 CallTable::Place& place, Listener::Reader& reader, const ServerLimits& limits)
      : context_(context),
        stream_(stream),
        caller_(caller),
        place_(place),
        reader_(reader),
        next_read_(limits.first_message),
        later_reads_(limits.idle),
        writes_(limits.idle) {}

  bool read(Pieces& message) override {
    bool has_message = false;
    reader_.count([&] {
      has_message = place_.reading.run(std::exchange(next_read_, later_reads_),
                                       [&] { return read_pieces(stream_, message); });
      return has_message ? total_size(message) : 0;
    });
    return has_message;
  }

  bool write(const Pieces& message) override {
    return place_.writing.run(writes_, [&] { return stream_.Write(to_buffer(message)); });
  }

  [[nodiscard]] const Identity& caller() const override { return caller_; }
  [[nodiscard]] bool cancelled() const override { return context_.IsCancelled(); }
  void limit_reads(std::chrono::milliseconds patience) override { next_read_ = later_reads_ = patience; }
  void limit_writes(std::chrono::milliseconds patience) override { writes_ = patience; }

  void expect(google::protobuf::MessageLite& message) override {
    Pieces pieces;
    if (!read(pieces))
      fail(ErrorKind::unavailable, "the caller left in the middle of its call, or sent nothing for too long");
    decode(pieces, message);
  }

 private:
  grpc::ServerContext& context_;
  GrpcStream& stream_;
  const Identity& caller_;
  CallTable::Place& place_;
  Listener::Reader& reader_;
  std::chrono::milliseconds next_read_;
  std::chrono::milliseconds later_reads_;
  std::chrono::milliseconds writes_;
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
    fail(Reason::wire_version, "the caller does not speak wire version ", kWireVersion,
         ", as this party does. Upgrade the older of the two.");
  }
}

std::string presented_certificate(const grpc::ServerContext& context) {
  const auto found = context.auth_context()->FindPropertyValues(GRPC_X509_PEM_CERT_PROPERTY_NAME);
  if (found.empty()) fail(ErrorKind::refused, "the caller presented no certificate");
  return to_string(found.front());
}

/// "host:port", from gRPC's URI such as "ipv6:%5B::1%5D:7000".
std::string remote_address(const grpc::ServerContext& context) {
  std::string text = context.peer();
  text.erase(0, text.find(':') + 1);
  for (const auto& [escape, plain] : {std::pair("%5B", "["), {"%5D", "]"}, {"%25", "%"}}) {
    if (const std::size_t at = text.find(escape); at != std::string::npos) text.replace(at, 3, plain);
  }
  return text;
}

/// A gRPC server under one certificate, which gRPC cannot change. It serves the connections that it is given.
class Front final : public grpc::Service {
 public:
  using Serve = std::function<grpc::Status(const Handler&, grpc::ServerContext&, GrpcStream&)>;

  Front(const ServerOptions& options, const Credentials& credentials, Verifier::Vet vet, Serve serve)
      : serve_(std::move(serve)) {
    for (const Handler& method : options.methods) add(method);

    grpc::experimental::TlsServerCredentialsOptions tls(nullptr);
    // `vet` verifies. OpenSSL would know no revocation, and would tell any stranger the clients' names.
    tls.set_cert_request_type(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_BUT_DONT_VERIFY);
    set_up_tls(tls, credentials, "", std::move(vet));

    grpc::ServerBuilder builder;
    for (const auto& [name, value] : kCommonSettings) builder.AddChannelArgument(name, value);
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 15000);
    builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, 15000);
    builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, kIdleConnectionMilliseconds);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);
    for (const auto each : {GRPC_COMPRESS_DEFLATE, GRPC_COMPRESS_GZIP})
      builder.SetCompressionAlgorithmSupportStatus(each, false);
    builder.SetMaxReceiveMessageSize(options.limits.message_mib << 20);
    builder.SetResourceQuota(
        grpc::ResourceQuota().SetMaxThreads(options.limits.calls + 2 * kMostOfAPeer + kSpareThreads));
    acceptor_ = builder.experimental().AddExternalConnectionAcceptor(
        grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD,
        grpc::experimental::TlsServerCredentials(tls));
    builder.RegisterService(this);
    server_ = builder.BuildAndStart();
    if (!server_) {
      fail(ErrorKind::bad_input,
           "cannot serve with this certificate. Set GRPC_VERBOSITY=error for gRPC's reason.");
    }
  }

  ~Front() override { stop(); }

  void take(int socket) {
    grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters connection;
    connection.fd = socket;
    acceptor_->HandleNewConnection(&connection);
  }

  /// Cancels every call and waits for the handlers.
  void stop() { server_->Shutdown(std::chrono::system_clock::now()); }

  [[nodiscard]] bool is_idle() const { return calls_ == 0; }

 private:
  /// What a generated service does, but with messages left as the buffers that gRPC holds.
  void add(const Handler& method) {
    using Streaming = grpc::internal::BidiStreamingHandler<Front, grpc::ByteBuffer, grpc::ByteBuffer>;
    const auto handle = [&method](Front* self, grpc::ServerContext* context, GrpcStream* stream) {
      ++self->calls_;
      grpc::Status status = self->serve_(method, *context, *stream);
      --self->calls_;
      return status;
    };
    AddMethod(new grpc::internal::RpcServiceMethod(method.name, grpc::internal::RpcMethod::BIDI_STREAMING,
                                                   new Streaming(handle, this)));
  }

  const Serve serve_;
  std::atomic<int> calls_ = 0;
  std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> acceptor_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace

class Server::State {
 public:
  explicit State(ServerOptions options)
      : options_(std::move(options)),
        gate_({options_.credentials, options_.parties, options_.client_trust, options_.roster}),
        calls_(options_.limits),
        fronts_{make_front(options_.credentials)},
        listener_(options_.listen, options_.limits, std::bind_front(&State::take, this),
                  [this] { count_overload("client_bytes"); }),
        watcher_([this](const std::stop_token& stop) { watch(stop); }) {}

  ~State() {
    listener_.stop();
    std::list<std::jthread> stopping;  // All at once, since a handler of one may wait for a call of another.
    for (const std::shared_ptr<Front>& front : fronts_) stopping.emplace_back([&front] { front->stop(); });
  }

  void update(const Trust& trust) {
    if (trust.credentials != gate_.trust()->credentials) {
      std::shared_ptr<Front> front = make_front(trust.credentials);
      const std::lock_guard lock(mutex_);
      fronts_.remove_if([](const auto& old) { return old.use_count() == 1 && old->is_idle(); });
      fronts_.push_back(std::move(front));
    }
    gate_.update(trust);
    expel_untrusted();
  }

 private:
  std::shared_ptr<Front> make_front(const Credentials& credentials) {
    return std::make_shared<Front>(
        options_, credentials,
        [this](const Verifier::Request& request) { log_in(to_string(request.peer_cert())); },
        std::bind_front(&State::serve, this));
  }

  std::shared_ptr<const void> take(int socket) {
    const std::lock_guard lock(mutex_);
    fronts_.back()->take(socket);
    return fronts_.back();
  }

  Identity log_in(const std::string& certificate) try {
    return gate_.vet(certificate);
  } catch (const Error& error) {
    if (options_.on_refused_login) options_.on_refused_login(error.what());
    throw;
  }

  grpc::Status serve(const Handler& method, grpc::ServerContext& context, GrpcStream& stream) {
    Identity caller;
    try {
      caller = log_in(presented_certificate(context));
      const ServerLimits& limits = options_.limits;
      const std::string remote = remote_address(context);
      if (!listener_.claim(remote, caller))
        refuse("connections", limits.client_connections, limits.connections);
      Listener::Reader reader(listener_, remote);
      if (method.versioned) check_version(context);
      CallTable::Place place(calls_, caller, [&context] { context.TryCancel(); });
      if (!place) refuse("calls", limits.client_calls, limits.calls);
      GrpcServerCall call(context, stream, caller, place, reader, limits);
      method.handle(call);
      return grpc::Status::OK;
    } catch (const std::exception& thrown) {
      const Error error = attribute(options_.party, thrown);
      if (options_.on_failure) options_.on_failure(method.name, caller, error);
      context.AddTrailingMetadata(kErrorKey, std::to_string(static_cast<int>(error.kind())));
      context.AddTrailingMetadata(kReasonKey, std::to_string(static_cast<int>(error.reason())));
      return {status_code(error.kind()), error.what()};
    }
  }

  void count_overload(const char* limit) const {
    if (options_.on_overload) options_.on_overload(limit);
  }

  [[noreturn]] void refuse(const char* limit, int of_one, int of_all) const {
    count_overload(limit);
    fail(Reason::overloaded, "it has too many ", limit, ": it allows ", of_one, " to a client and ", of_all,
         " in all. Try again later, or use fewer at once.");
  }

  void expel_untrusted() {
    for (const std::string& certificate : listener_.callers()) {
      if (!gate_.accepts(certificate)) listener_.expel(certificate);
    }
  }

  void watch(const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any never;
    while (!never.wait_for(lock, stop, kWatchPeriod, [&] { return stop.stop_requested(); })) {
      calls_.cancel_overdue();
      expel_untrusted();  // Certificates expire, and a caller may have come in during an update.
    }
  }

  const ServerOptions options_;
  Gate gate_;
  CallTable calls_;
  std::mutex mutex_;
  std::list<std::shared_ptr<Front>>
      fronts_;  ///< The last takes new connections, each of which holds its own.
  Listener listener_;
  std::jthread watcher_;
};

Server::Server(ServerOptions options) {
  prefer_separate_polling(options.limits);
  check_can_listen(options.listen);
  state_ = std::make_unique<State>(std::move(options));
}

Server::~Server() = default;

void Server::update(const Trust& trust) {
  state_->update(trust);
}

}  // namespace tercet::rpc
