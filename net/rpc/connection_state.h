#pragma once

// What a Connection shares with its calls.

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>

#include <mutex>
#include <optional>

#include "net/rpc/connection.h"
#include "net/rpc/trust.h"

namespace tercet::rpc {

/// What the last TLS handshake made of the party's certificate.
class Verdict {
 public:
  void reach(const std::string& certificate, const Endpoint& endpoint) {
    const std::lock_guard lock(mutex_);
    rejection_.reset();
    try {
      vet_server(certificate, endpoint);
      accepted_ = certificate;
    } catch (const LinkError& error) {
      rejection_ = error;
      throw;
    }
  }

  [[nodiscard]] std::string accepted() const {
    const std::lock_guard lock(mutex_);
    return accepted_;
  }

  [[nodiscard]] std::optional<LinkError> rejection() const {
    const std::lock_guard lock(mutex_);
    return rejection_;
  }

 private:
  mutable std::mutex mutex_;
  std::string accepted_;
  std::optional<LinkError> rejection_;
};

struct Connection::State {
  Endpoint endpoint;
  int wire_version;
  std::shared_ptr<const Verdict> verdict;
  std::shared_ptr<grpc::Channel> channel;

  /// Throws the error of a call that has ended, unless it went well.
  void check(const grpc::ClientContext& context, const grpc::Status& status) const;
};

}  // namespace tercet::rpc
