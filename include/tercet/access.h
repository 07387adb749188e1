#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tercet/client.h"

/// Who may use a model or a collection. Only its creator, or an admin, may make these calls.
namespace tercet::sdk {

enum class Kind { model, collection };

struct Grant {
  /// The common name of a client's certificate. Absent for everyone.
  std::optional<std::string> client;
  /// "run" for a model, which is also the default. "add", "release", "search" or "train" for a collection.
  /// Granting "own" makes the client the creator, in place of the present one.
  std::vector<std::string> rights{};
};

struct AccessInfo {
  std::string creator;  ///< Empty if none is recorded.
  std::vector<Grant> grants;
  std::string cluster;  ///< The file of its trio.
};

/// A client also needs the role for what it is granted. Both act on each trio that has the thing.
void grant(const Client& client, Kind kind, const std::string& name, const Grant& grant);

/// Without rights, it takes back all. A grant to everyone and a grant to one client are separate.
void revoke(const Client& client, Kind kind, const std::string& name, const Grant& grant);

/// One for each trio that has the thing: what all three of its parties allow.
std::vector<AccessInfo> get_access(const Client& client, Kind kind, const std::string& name);

}  // namespace tercet::sdk
