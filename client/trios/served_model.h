#pragma once

#include <memory>

#include "client/trios/trios.h"

namespace tercet {

/// A model at whichever of a client's trios have it. It follows new shares of the model, and never another
/// model of its name. Thread-safe.
class ServedModel {
 public:
  using Work = std::function<void(Attempt&, const RemoteModel&)>;

  /// Throws bad_input if no trio has the model, or two have different ones of that name.
  ServedModel(Trios& trios, std::string name, Protocol protocol);

  [[nodiscard]] Trios& trios() const { return trios_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] Protocol protocol() const { return protocol_; }
  [[nodiscard]] const ModelCard& card() const { return first_->card; }
  [[nodiscard]] LinkKind link() const { return first_->link; }

  /// For each trio at which it has been found, its identity there.
  [[nodiscard]] std::vector<std::string> origins() const;

  /// All trios but those that lacked the model a moment ago.
  [[nodiscard]] TrioSet holders() const;

  /// Whether `cluster`, which is that trio, still has this very model. Throws if it does not answer.
  [[nodiscard]] bool is_at(std::size_t trio, const Cluster& cluster) const;

  /// Trios::request(), with the model as the attempt's trio holds it.
  void request(const TrioSet& among, const Work& work, std::optional<std::size_t> preferred = {});

  BatchResult run(Task task, const TokenBatch& batch);

 private:
  struct Place {
    std::shared_ptr<const RemoteModel> model;  ///< Null until it has been found there.
    TrioHealth::Clock::time_point lacks_until{};
  };

  void serve(Attempt& attempt, const Work& work);
  std::shared_ptr<const RemoteModel> find(Attempt& attempt);
  RemoteModel describe(Attempt& attempt);
  std::shared_ptr<const RemoteModel> keep(std::size_t trio, RemoteModel model);
  void pass_over(Attempt& attempt);

  Trios& trios_;
  const std::string name_;
  const Protocol protocol_;
  std::shared_ptr<const RemoteModel> first_;  ///< These two are set by the constructor alone.
  std::size_t first_trio_ = 0;

  mutable std::mutex mutex_;
  std::vector<Place> places_;
};

}  // namespace tercet
