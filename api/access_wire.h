#pragma once

#include "api/access.pb.h"
#include "api/methods.h"

namespace tercet {

inline constexpr const char* kModelKind = "model";
inline constexpr const char* kCollectionKind = "collection";

inline constexpr const char* kRunRight = "run";
inline constexpr const char* kAddRight = "add";
inline constexpr const char* kReleaseRight = "release";
inline constexpr const char* kSearchRight = "search";
inline constexpr const char* kTrainRight = "train";

/// Granting this makes the client the creator, in place of the present one. It is never stored.
inline constexpr const char* kOwnRight = "own";

/// What may be granted on a kind of thing, without kOwnRight. Throws bad_input for an unknown kind.
std::vector<std::string> rights_on(std::string_view kind);

/// Throws bad_input unless it is a change that a party could make.
void check_change(const v1::AccessRequest& change);

/// `client` is empty for everyone.
bool has_grant(const v1::AccessEntry& entry, std::string_view client, std::string_view right);
void set_grant(v1::AccessEntry& entry, const std::string& client, const std::string& right, bool granted);

/// What both allow. Where they name different creators, only an admin may change the thing.
v1::AccessEntry stricter(const v1::AccessEntry& one, const v1::AccessEntry& other);

/// What the parties drew when these weights were first shared.
inline const std::string& model_identity(const v1::ModelHeader& header) {
  return header.origin().empty() ? header.sharing() : header.origin();
}

}  // namespace tercet
