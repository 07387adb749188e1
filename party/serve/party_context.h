#pragma once

// What the handlers of a party's calls have in common.

#include <chrono>
#include <span>

#include "api/methods.h"
#include "net/rpc/server.h"
#include "party/access/policies.h"
#include "party/party.h"
#include "party/serve/admission.h"
#include "party/serve/joint_call.h"
#include "party/store/catalogue.h"

namespace tercet {
class Access;
namespace rpc {
class Mesh;
}
namespace privacy {
class Ledger;
struct Released;
}  // namespace privacy
namespace v1 {
class NoisedReply;
}

/// What serves a method. It is called once the caller's role has been checked, and the first message that it
/// reads is within the method's bounds.
struct MethodHandler {
  const Method* method;
  std::function<void(rpc::ServerCall&)> handle;
};

/// The parts of a party that its services use.
struct PartyContext {
  int party;
  const Log& log;
  const Device& device;
  Catalogue& catalogue;
  Policies& policies;
  Access& access;
  Admission& admission;
  privacy::Ledger& ledger;
  rpc::Mesh& mesh;
  OpenSession open;
  OpenSession gather;  ///< open(), and then waits until the other two have opened the session.

  /// Runs `body` in the session that the caller names at all three parties. If it throws at one, the call
  /// fails at the others with the same error. The request takes its place in `queue` only once all three
  /// have it, so a client that leaves one out holds up nobody.
  void serve_jointly(rpc::ServerCall& call, const std::string& protocol, const std::string& session,
                     const std::function<void(JointCall&)>& body,
                     Admission::Queue queue = Admission::Queue::encoders) const;

  /// A ledger cannot tell the entries that it missed from some that a peer made up, so its operator is told.
  void log_copied(std::size_t entries, const std::string& account) const {
    log(LogLevel::warning, concat("copied ", entries, " ledger entries of ", account,
                                  " from the other parties. Unless this party was restored or a release was "
                                  "interrupted, one of them is spending that budget on its own."));
  }

  void log_deed(const rpc::ServerCall& call, const auto&... parts) const {
    log(LogLevel::info, concat('"', call.caller().name, "\" ", parts...));
  }
};

class CallTimer {
 public:
  /// For the end of a line of the log.
  [[nodiscard]] std::string text() const;

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

bool has_role(const rpc::ServerCall& call, const char* role);

/// Throws `missing_role`, naming the first of the roles, unless the caller has one.
void require_role(const rpc::ServerCall& call, std::span<const char* const> roles, std::string_view action);

/// Whom records and budgets belong to: the common name, which a new certificate keeps. Throws `refused` for a
/// certificate without one.
const std::string& identity_of(const rpc::ServerCall& call);

/// Whom limits are counted for: the common name, or the certificate if it has none.
const std::string& client_of(const rpc::ServerCall& call);

/// With its certificate in the id, a client can neither join nor block another's session.
std::string bound_session(const rpc::ServerCall& call, const std::string& session);

/// The name of the session in which serve_jointly() serves a bound_session().
std::string joint_session(const std::string& id);

v1::RunReply to_reply(const ResultShare& result, const Traffic& traffic);
v1::NoisedReply to_reply(const privacy::Released& released, const Traffic& traffic);

}  // namespace tercet
