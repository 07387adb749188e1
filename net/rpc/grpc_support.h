#pragma once

// What the two ends of a call have in common. Only this folder's sources see gRPC's headers.

#include <absl/synchronization/mutex.h>
#include <grpc/grpc.h>
#include <grpc/support/log.h>
#include <grpcpp/security/tls_credentials_options.h>
#include <grpcpp/support/byte_buffer.h>

#include <array>
#include <cstdlib>
#include <mutex>
#include <utility>

#include "net/rpc/certificates.h"
#include "net/rpc/stream.h"

namespace tercet::rpc {

inline constexpr const char* kVersionKey = "tercet-wire-version";

/// Trailing metadata with the ErrorKind. It tells a party's own errors from those of the transport.
inline constexpr const char* kErrorKey = "tercet-error";
inline constexpr const char* kReasonKey = "tercet-reason";

/// Settings of both ends. Pings are answered by gRPC's threads, so a party that is only busy still answers.
inline constexpr std::array<std::pair<const char*, int>, 7> kCommonSettings = {{
    {GRPC_ARG_KEEPALIVE_TIME_MS, 1000},
    {GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0},
    {GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 16 << 20},
    {GRPC_ARG_HTTP2_MAX_FRAME_SIZE, 4 << 20},
    {GRPC_ARG_TCP_READ_CHUNK_SIZE, 256 << 10},
    {GRPC_ARG_ENABLE_CHANNELZ, 0},
    {GRPC_ARG_ENABLE_PER_MESSAGE_DECOMPRESSION, 0},  // gRPC limits only the compressed size.
}};

/// Gives a variable of the environment a value, unless it has one, for as long as this lives.
class DefaultVariable {
 public:
  DefaultVariable(const char* name, const char* value)
      : name_(name), set_(value != nullptr && std::getenv(name) == nullptr && setenv(name, value, 0) == 0) {}
  DefaultVariable(const DefaultVariable&) = delete;
  DefaultVariable& operator=(const DefaultVariable&) = delete;
  ~DefaultVariable() {
    if (set_) unsetenv(name_);
  }

 private:
  const char* name_;
  bool set_;
};

/// Must come before any other use of gRPC. polled_call.h explains `separate_polling`.
inline void prepare_grpc(bool separate_polling = false) {
  static std::once_flag once;
  std::call_once(once, [&] {
    // gRPC 1.51 has no call to require TLS 1.3. This variable lists the suites of older versions only, and
    // this suite needs a pre-shared key, which nobody has. So only 1.3 works, with any kind of certificate.
    setenv("GRPC_SSL_CIPHER_SUITES", "PSK-AES256-CBC-SHA", 1);
    if (std::getenv("GRPC_VERBOSITY") == nullptr) gpr_set_log_function([](gpr_log_func_args*) {});
    // Debian's Abseil otherwise checks lock order in every mutex of gRPC, all under one lock of its own.
    absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
    const DefaultVariable strategy("GRPC_POLL_STRATEGY", separate_polling ? "poll" : nullptr);
    // A call that nobody is waiting for then answers pings only this often, in milliseconds.
    const DefaultVariable period("GRPC_CLIENT_CHANNEL_BACKUP_POLL_INTERVAL_MS",
                                 separate_polling ? "500" : nullptr);
    grpc_init();  // Never undone, or gRPC would stop and start its threads between connections.
  });
}

/// Decides on the other end's certificate, once TLS has seen it prove that it has the key.
class Verifier final : public grpc::experimental::ExternalCertificateVerifier {
 public:
  using Request = grpc::experimental::TlsCustomVerificationCheckRequest;
  using Vet = std::function<void(const Request&)>;  ///< Throws to end the handshake.

  explicit Verifier(Vet vet) : vet_(std::move(vet)) {}

  bool Verify(Request* request, std::function<void(grpc::Status)> /*later*/, grpc::Status* now) override {
    try {
      vet_(*request);
      *now = grpc::Status::OK;
    } catch (const std::exception& error) {
      *now = {grpc::StatusCode::UNAUTHENTICATED, error.what()};
    }
    return true;
  }

  void Cancel(Request* /*request*/) override {}

 private:
  Vet vet_;
};

inline std::string to_string(const grpc::string_ref& text) {
  return {text.begin(), text.end()};
}

/// `roots` decide nothing, but without any gRPC would load the system's.
inline void set_up_tls(grpc::experimental::TlsCredentialsOptions& tls, const Credentials& own,
                       const std::string& roots, Verifier::Vet vet) {
  std::vector<grpc::experimental::IdentityKeyCertPair> pairs;
  if (!own.key.empty()) pairs.push_back({own.key, own.certificate});
  tls.set_certificate_provider(
      std::make_shared<grpc::experimental::StaticDataCertificateProvider>(roots, pairs));
  if (!pairs.empty()) tls.watch_identity_key_cert_pairs();
  if (!roots.empty()) tls.watch_root_certs();
  tls.set_certificate_verifier(Verifier::Create<Verifier>(std::move(vet)));
}

inline grpc::ByteBuffer to_buffer(const Pieces& pieces) {
  const auto release = [](void* owner) { delete static_cast<SharedBytes*>(owner); };
  std::vector<grpc::Slice> slices;
  slices.reserve(pieces.size());
  for (const SharedBytes& piece : pieces) {
    if (piece.size == 0) continue;
    slices.emplace_back(const_cast<std::byte*>(piece.data.get()), piece.size, release,
                        new SharedBytes(piece));
  }
  return {slices.data(), slices.size()};
}

inline bool to_pieces(const grpc::ByteBuffer& buffer, Pieces& pieces) {
  const auto slices = std::make_shared<std::vector<grpc::Slice>>();
  if (!buffer.Dump(slices.get()).ok()) return false;
  pieces.clear();
  pieces.reserve(slices->size());
  for (const grpc::Slice& slice : *slices) {
    pieces.push_back({{slices, reinterpret_cast<const std::byte*>(slice.begin())}, slice.size()});
  }
  return true;
}

template <class Reader>
bool read_pieces(Reader& reader, Pieces& pieces) {
  grpc::ByteBuffer buffer;
  return reader.Read(&buffer) && to_pieces(buffer, pieces);
}

}  // namespace tercet::rpc
