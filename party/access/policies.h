#pragma once

#include <optional>
#include <set>

#include "privacy/accounting/budget.h"
#include "privacy/ledger/database.h"
#include "protocols/protocol.h"

namespace tercet {

/// What owners demand of requests to their models, by the model's name. Thread-safe. Every look reads the
/// file, which other processes may share, and throws if it cannot: no failure passes for "no policy".
class Policies {
 public:
  struct Rule {
    privacy::Promise floor;
    std::optional<privacy::Promise> budget;  ///< Only a stored rule can lack it, and then allows nothing.
  };

  /// `weakest` is the operator's demand, for every model.
  Policies(const std::filesystem::path& data_folder, Protocol weakest);

  /// Those of which an owner demands anything.
  [[nodiscard]] std::set<std::string> models();

  [[nodiscard]] std::optional<Rule> find(const std::string& model);
  void set(const std::string& model, const std::optional<Rule>& rule);

  /// Throws `refused`, with the cure, if the model has a policy.
  void allow_exact_results(const std::string& model);

  /// The weakest protocol that the operator allows, and that the model's owner allows.
  [[nodiscard]] Protocol operators_weakest() const { return weakest_; }
  [[nodiscard]] Protocol owners_weakest(const std::string& model);
  void set_weakest(const std::string& model, Protocol protocol);

  /// Throws `refused`, with the cure, if either forbids the protocol.
  void allow_protocol(const std::string& model, Protocol protocol);

 private:
  const Protocol weakest_;
  const std::filesystem::path file_;
  privacy::Database database_;
};

/// Throws `refused`, with the cure, if the model's rule has none.
privacy::Promise budget_of(const std::string& model, const Policies::Rule& rule);

}  // namespace tercet
