#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tercet/error.h"

namespace tercet {

/// What became of one thing in a recovery or a refresh.
struct Upkept {
  enum class Kind { ledger, model, collection };

  Kind kind = Kind::ledger;
  std::string name;
  std::uint64_t copied = 0;  ///< Ledger entries, models, or records and stored answers.
  std::uint64_t refreshed = 0;
  std::vector<std::string> notices;
  std::optional<Error> failure;
};

using UpkeepListener = std::function<void(const Upkept&)>;

// Both may be interrupted, and repeated. A model or collection that fails is reported and does not stop the
// others, unless a party is unavailable. They then throw the gravest failure.

/// Refills `party` from the other two, and refreshes all shares.
void recover_party(const std::filesystem::path& config, int party, const UpkeepListener& listener = {});

void refresh_shares(const std::filesystem::path& config, const UpkeepListener& listener = {});

}  // namespace tercet
