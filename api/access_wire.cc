#include "api/access_wire.h"

#include <algorithm>

#include "api/privacy_wire.h"
#include "core/error.h"

namespace tercet {
namespace {

using GrantKey = std::pair<std::string_view, std::string_view>;

GrantKey key_of(const v1::Grant& grant) {
  return {grant.client(), grant.right()};
}

}  // namespace

std::vector<std::string> rights_on(std::string_view kind) {
  if (kind == kModelKind) return {kRunRight};
  if (kind == kCollectionKind) return {kAddRight, kReleaseRight, kSearchRight, kTrainRight};
  fail(ErrorKind::bad_input, "only a model or a collection has grants");
}

void check_change(const v1::AccessRequest& change) {
  const std::vector<std::string> known = rights_on(change.kind());
  check_name(change.name(), change.kind());
  if (change.has_client()) check_label(change.client(), "the client's name");
  const auto is_known = [&](const std::string& right) {
    return right == kOwnRight || std::ranges::count(known, right) > 0;
  };
  if (change.rights().empty() || !std::ranges::all_of(change.rights(), is_known)) {
    std::string list;
    for (const std::string& right : known) list += right + ", ";
    fail(ErrorKind::bad_input, "say with --may what the client may do with the ", change.kind(),
         ", of: ", list, kOwnRight);
  }
  if (std::ranges::count(change.rights(), kOwnRight) > 0 && (change.revoke() || !change.has_client())) {
    fail(ErrorKind::bad_input, "a ", change.kind(),
         " always has one creator. Hand it over with `grant --to CLIENT --may own`.");
  }
}

bool has_grant(const v1::AccessEntry& entry, std::string_view client, std::string_view right) {
  return std::ranges::count(entry.grants(), GrantKey(client, right), key_of) > 0;
}

void set_grant(v1::AccessEntry& entry, const std::string& client, const std::string& right, bool granted) {
  auto& grants = *entry.mutable_grants();
  const GrantKey key(client, right);
  const auto place = std::ranges::find_if(grants, [&](const v1::Grant& each) { return key_of(each) >= key; });
  const bool present = place != grants.end() && key_of(*place) == key;
  if (present && !granted) grants.erase(place);
  if (present || !granted) return;
  const auto index = place - grants.begin();
  v1::Grant& grant = *grants.Add();
  grant.set_client(client);
  grant.set_right(right);
  std::rotate(grants.pointer_begin() + index, grants.pointer_end() - 1, grants.pointer_end());
}

v1::AccessEntry stricter(const v1::AccessEntry& one, const v1::AccessEntry& other) {
  v1::AccessEntry both;
  both.set_unclaimed(one.unclaimed() && other.unclaimed());
  if (one.unclaimed() || other.unclaimed() || one.creator() == other.creator())
    both.set_creator((one.unclaimed() ? other : one).creator());
  for (const v1::AccessEntry* entry : {&one, &other}) {
    const v1::AccessEntry& rest = entry == &one ? other : one;
    for (const v1::Grant& grant : entry->grants()) {
      if (has_grant(rest, grant.client(), grant.right()) || has_grant(rest, "", grant.right()))
        set_grant(both, grant.client(), grant.right(), true);
    }
  }
  both.set_model_identity(std::max(one.model_identity(), other.model_identity()));
  both.set_borrower(std::max(one.borrower(), other.borrower()));
  both.set_narrowed(std::max(one.narrowed(), other.narrowed()));
  both.set_provisional(one.provisional() && other.provisional());
  return both;
}

}  // namespace tercet
