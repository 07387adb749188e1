#pragma once

#include <map>
#include <optional>

#include "models/card.h"
#include "tercet/client.h"

namespace tercet::gateway {

/// What a route needs of a model.
enum class Use { generate, embed, classify, rerank, tag };

enum class Health { ok, no_parties, lacks_model };

struct NamedModel {
  std::string name;  ///< As the caller gave it.
  sdk::Model model;

  [[nodiscard]] const ModelCard& card() const;

  /// What it is made for.
  [[nodiscard]] Use main_use() const;
};

/// The models that a gateway serves. Thread-safe.
class Models {
 public:
  /// Opens each, and makes it ready. An alias is NAME=MODEL, or just NAME if there is one model. Throws
  /// bad_input for any other, and if a model cannot take `pad_to` tokens.
  Models(sdk::Client client, const std::vector<std::string>& names, const std::vector<std::string>& aliases,
         std::optional<int> pad_to);

  /// With the aliases.
  [[nodiscard]] std::vector<std::string> names() const;

  /// The model of this name, or without one the first that suits. Throws a Problem if there is none.
  [[nodiscard]] NamedModel find(const std::optional<std::string>& name, Use use) const;

  /// It is ok if each model, as it was opened, is at some trio that is serving.
  [[nodiscard]] Health health() const;

  /// The model of this name, or without one the first.
  [[nodiscard]] NamedModel find(const std::optional<std::string>& name) const;

 private:
  [[nodiscard]] bool is_given(const std::optional<std::string>& name) const;

  const sdk::Client client_;
  const std::vector<std::string> names_;
  std::map<std::string, std::string> aliases_;
  std::map<std::string, sdk::Model> open_;
};

}  // namespace tercet::gateway
