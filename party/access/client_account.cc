#include "party/access/client_account.h"

#include <algorithm>

#include "core/error.h"

namespace tercet {
namespace {

constexpr std::size_t kDigits = 12;

/// A local model's name ends in a digest of its checkpoint's path and one of its files, each after a hyphen.
/// This is the name without the last digest, or empty for any other name.
std::string_view local_place(std::string_view name) {
  constexpr std::size_t kEnding = 2 * (kDigits + 1);
  if (name.size() <= kEnding) return {};
  const auto is_digest = [](std::string_view part) {
    return part[0] == '-' && part.find_first_not_of("0123456789abcdef", 1) == std::string_view::npos;
  };
  const std::string_view ending = name.substr(name.size() - kEnding);
  if (!is_digest(ending.substr(0, kDigits + 1)) || !is_digest(ending.substr(kDigits + 1))) return {};
  return name.substr(0, name.size() - kDigits);
}

}  // namespace

std::string client_account(const privacy::Ledger& ledger, const std::string& model,
                           const std::string& client) {
  const std::string_view place = local_place(model);
  const std::string ending = " client " + client;
  if (place.empty()) return concat("model ", model, ending);

  // A ledger may have accounts under whole local names. The one that has spent the most goes on.
  const std::string start = concat("model ", place);
  std::string chosen = start + ending;
  const auto spent = [&](const std::string& account) {
    const privacy::Charge charge = ledger.spending(account).charge;
    return std::pair(charge.shift_squared, charge.pure_epsilon);
  };
  for (const std::string& account : ledger.accounts()) {
    if (account.size() == start.size() + kDigits + ending.size() && account.starts_with(start) &&
        account.ends_with(ending) && spent(account) > spent(chosen))
      chosen = account;
  }
  return chosen;
}

}  // namespace tercet
