#include "party/access/access_service.h"

#include "party/serve/bounded_request.h"

namespace tercet {
namespace {

constexpr int kMostGrants = 4096;

void apply(const v1::AccessRequest& change, v1::AccessEntry& entry) {
  for (const std::string& right : change.rights()) {
    if (right == kOwnRight) {
      entry.set_creator(change.client());
      entry.set_unclaimed(false);
      if (!entry.borrower().empty()) entry.set_borrower(change.client());
    } else {
      set_grant(entry, change.client(), right, !change.revoke());
    }
  }
  if (entry.grants_size() > kMostGrants && !change.revoke()) {
    fail(ErrorKind::refused, "a ", change.kind(), " may have up to ", kMostGrants,
         " grants. Revoke some, or use --everyone.");
  }
}

}  // namespace

std::vector<MethodHandler> AccessService::methods() {
  return {{&kChangeAccessMethod, std::bind_front(&AccessService::change, this)},
          {&kGetAccessMethod, std::bind_front(&AccessService::get, this)}};
}

Thing AccessService::find(const v1::AccessRequest& request) const {
  rights_on(request.kind());
  check_name(request.name(), request.kind());
  if (request.kind() == kModelKind) {
    if (is_name_used(context_, request.name())) return Thing::model(request.name());
  } else if (std::optional<Thing> collection = find_collection(collections_, request.name())) {
    return std::move(*collection);
  }
  fail(ErrorKind::bad_input, "it has no ", request.kind(), " \"", request.name(), "\". See `tercet ",
       request.kind(), " list`.");
}

void AccessService::change(rpc::ServerCall& call) {
  const auto request = read_request<v1::AccessRequest>(call);
  check_change(request);
  const Thing thing = find(request);
  context_.access.claim(call, thing, "change the grants of", false,
                        [&](v1::AccessEntry& entry) { apply(request, entry); });
  std::string rights;
  for (const std::string& right : request.rights()) rights += concat(rights.empty() ? "" : ",", right);
  context_.log_deed(call, request.revoke() ? "revoked " : "granted ", rights, " on ", thing.kind, ' ',
                    thing.name, " for ",
                    request.has_client() ? concat('"', request.client(), '"') : "everyone");
  call.write({});
}

void AccessService::get(rpc::ServerCall& call) {
  const Thing thing = find(read_request<v1::AccessRequest>(call));
  context_.access.require_manager(call, thing, "list the grants of");
  call.write(rpc::encode(context_.access.find(thing)));
}

}  // namespace tercet
