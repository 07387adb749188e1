#include "party/serve/party_context.h"

#include <algorithm>

#include "api/privacy_wire.h"
#include "privacy/release.h"

namespace tercet {

void PartyContext::serve_jointly(rpc::ServerCall& call, const std::string& protocol,
                                 const std::string& session, const std::function<void(JointCall&)>& body,
                                 Admission::Queue queue) const {
  const std::string id = bound_session(call, session);
  std::atomic<bool> needs_caller = true;
  const auto is_given_up = [&, left = std::optional<std::chrono::steady_clock::time_point>()]() mutable {
    if (!call.cancelled()) return false;
    const auto now = std::chrono::steady_clock::now();
    if (!left) left = now;
    return needs_caller || now - *left > std::chrono::minutes(1);
  };
  const std::unique_ptr<SessionChannel> channel = gather(joint_session(id), is_given_up);
  std::optional<Admission::Place> place;
  try {
    JointCall joint(party, *channel, id, parse_wire_protocol(protocol), &needs_caller);
    joint.set_place(place.emplace(admission, queue, client_of(call), [&] { channel->check(); }));
    body(joint);
    channel->finish();
  } catch (const std::exception& error) {
    if (place && reason_of(error) == Reason::overloaded) place->refund();
    throw channel->abort(error);
  }
}

std::string joint_session(const std::string& id) {
  const Digest digest = Sha256().add(id).finish();
  return to_hex(std::span(digest).first(16));
}

std::string CallTimer::text() const {
  const auto passed = std::chrono::steady_clock::now() - start_;
  return concat(" in ", std::chrono::duration_cast<std::chrono::milliseconds>(passed).count(), " ms");
}

bool has_role(const rpc::ServerCall& call, const char* role) {
  return call.caller().roles.contains(role) || call.caller().roles.contains(kAdminRole);
}

void require_role(const rpc::ServerCall& call, std::span<const char* const> roles, std::string_view action) {
  if (std::ranges::any_of(roles, [&](const char* role) { return role != nullptr && has_role(call, role); }))
    return;
  fail(Reason::missing_role, "the certificate of \"", call.caller().name, "\" may not ", action,
       ": that needs the role \"", roles.front(),
       "\". Use a configuration whose certificate has it, such as admin.toml or ", roles.front(), ".toml.");
}

const std::string& identity_of(const rpc::ServerCall& call) {
  if (call.caller().name.empty()) {
    fail(ErrorKind::refused, "the caller's certificate has no common name, which records and budgets belong ",
         "to. Have one issued with a subject such as /CN=ada.");
  }
  return call.caller().name;
}

const std::string& client_of(const rpc::ServerCall& call) {
  return call.caller().name.empty() ? call.caller().fingerprint : call.caller().name;
}

std::string bound_session(const rpc::ServerCall& call, const std::string& session) {
  check_id(session);
  return concat(call.caller().fingerprint, '/', session);
}

v1::RunReply to_reply(const ResultShare& result, const Traffic& traffic) {
  v1::RunReply reply;
  reply.set_bits(result.bits);
  reply.set_fraction(result.fraction);
  reply.mutable_words()->Add(result.words.begin(), result.words.end());
  write_traffic(traffic, reply);
  return reply;
}

v1::NoisedReply to_reply(const privacy::Released& released, const Traffic& traffic) {
  v1::NoisedReply reply;
  *reply.mutable_result() = to_reply(released.share, traffic);
  reply.set_records(released.records);
  reply.set_repeated(released.repeated);
  *reply.mutable_spending() = to_message(released.spending);
  return reply;
}

}  // namespace tercet
