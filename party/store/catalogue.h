#pragma once

#include <condition_variable>
#include <list>

#include "party/store/model_loader.h"
#include "party/store/store.h"
#include "privacy/ledger/named_locks.h"

namespace tercet {

/// Throws `refused`, with the cure, unless the model was shared for the protocol.
void require_shared_for(const v1::ModelHeader& header, Protocol protocol);

/// A party's models: all in its store, and the most recently used also on its device, once for each
/// protocol that they are used under. Thread-safe.
class Catalogue {
 public:
  Catalogue(const std::filesystem::path& data_folder, int party, ModelLoader& loader, int most_loaded);

  /// Has the three parties call settle() for a model, if they can. It is used when a model whose change was
  /// interrupted is described.
  using Convene = std::function<void(const std::string& name)>;

  /// Call it before anything else.
  void set_convene(Convene convene) { convene_ = std::move(convene); }

  /// This party's part in finishing or undoing an interrupted change. Returns what it did.
  Verdict settle(JointCall& joint, const std::string& name, std::optional<int> lost = {});

  /// With those that are only staged.
  [[nodiscard]] std::set<std::string> names() const;

  [[nodiscard]] v1::DescribeReply describe(const v1::DescribeRequest& request);

  /// Loads the model if need be. Throws `refused` unless this party holds that very sharing of it, and
  /// it was shared for the protocol.
  [[nodiscard]] std::shared_ptr<const SharedModel> get(const std::string& name, const std::string& sharing,
                                                       Protocol protocol);

  /// That sharing if it is on the device for masked, or null. This loads nothing, and does not count as a
  /// use.
  [[nodiscard]] std::shared_ptr<const SharedModel> find_loaded(const std::string& name,
                                                               const std::string& sharing);

  /// Reads the parts after a header, and throws unless they make a whole model that fits the device.
  using Load = std::function<void(const v1::ModelHeader&, const PartSource&)>;

  /// rewrite(), for a model that `write` has loaded as it arrived.
  void receive(const std::string& name,
               const std::function<std::unique_ptr<ShareDraft>(Store&, const Load&)>& write);

  /// Commits the draft that `write` returns, if any. Nobody else changes the model meanwhile.
  void rewrite(const std::string& name, const std::function<std::unique_ptr<ShareDraft>(Store&)>& write);

  /// Returns whether the model was there, unless `check` throws. Requests that are running finish.
  bool remove(const std::string& name, const std::function<void(Store&)>& check);

  [[nodiscard]] bool is_changing(const std::string& name);

 private:
  struct Loaded {
    std::string name;
    std::string sharing;
    Protocol protocol = Protocol::masked;
    std::mutex loading;
    std::shared_ptr<const SharedModel> model;
  };
  /// A model that gave way while requests were using it. A later request finds it here, so that it is not
  /// on the device twice and the two can share a batch.
  struct Evicted {
    std::string name;
    std::weak_ptr<Loaded> place;
  };
  class Claim;

  [[nodiscard]] std::shared_ptr<const SharedModel> load(const v1::ModelHeader& header,
                                                        const PartSource& source, Protocol protocol);
  void convene_if_unsettled(const std::string& name) const;
  bool unload_idle();
  void forget(const std::string& name);
  std::shared_ptr<Loaded> make_newest(const v1::ModelHeader& header, Protocol protocol);

  Store store_;
  Convene convene_;
  privacy::NamedLocks settling_;
  ModelLoader& loader_;
  const std::size_t most_loaded_;

  std::mutex mutex_;
  std::list<std::shared_ptr<Loaded>> loaded_;  ///< The most recently used first.
  std::list<Evicted> evicted_;
  std::set<std::string> claimed_;  ///< Names that are being changed.
  std::condition_variable released_;
};

}  // namespace tercet
