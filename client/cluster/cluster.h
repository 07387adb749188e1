#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "client/cluster/privacy_calls.h"
#include "client/deadline.h"
#include "models/model.h"
#include "net/peers.h"
#include "protocols/link_kind.h"
#include "protocols/meter/readings.h"
#include "runtime/encode/clear_model.h"
#include "tercet/client.h"

namespace tercet {
namespace v1 {
class AccessEntry;
class AccessRequest;
}  // namespace v1

/// A party's cache of keys and values. All its decoders share it, and a page's size depends on the model.
struct CacheStatus {
  std::uint64_t pages = 0;       ///< Held by running sequences,
  std::uint64_t used_bytes = 0;  ///< and their size.
  std::uint64_t bytes = 0;       ///< In all.
  std::uint64_t sequences = 0;   ///< Running.
  std::uint64_t waiting = 0;     ///< For room. Party 0 keeps the queue, so the others say 0.
};

/// A party's pool of preprocessing that was done ahead of time.
struct PoolStatus {
  std::uint64_t ready = 0;       ///< Requests that it has prepared for,
  std::uint64_t used_bytes = 0;  ///< and their size.
  std::uint64_t bytes = 0;       ///< In all; 0 at a party without a pool.
  bool filling = false;          ///< It means to prepare for more. Only party 0 says so,
  std::string problem;           ///< and why its last attempt failed.
};

struct PartyStatus {
  std::string address;
  bool ready = false;
  std::string problem;  ///< Why it is not ready.
  std::string device;
  std::string version;
  CacheStatus cache;
  PoolStatus pool;
  std::uint64_t held_bytes = 0;                  ///< In tensors on its device. Only an admin is told this,
  std::uint64_t peak_bytes = 0;                  ///< and the most since it last loaded a model.
  Protocol weakest_protocol = Protocol::masked;  ///< That it allows.
  std::string fault{};                           ///< These three are as in sdk::PartyInfo.
  std::vector<sdk::LinkInfo> links{};
  std::vector<sdk::CertificateInfo> certificates{};
};

struct StoredModel {
  std::string name;
  std::string architecture;
  std::string scheme;
  std::uint64_t stored_bytes = 0;   ///< Summed over the parties.
  std::string problem;              ///< Set when a party lacks it or holds another sharing of it.
  std::vector<Protocol> protocols;  ///< That it was shared for.
};

/// A model as all three parties describe it, and the protocol to run it under.
struct RemoteModel {
  std::string name;
  std::string sharing;  ///< The random id of this sharing of it.
  ModelCard card;
  Protocol protocol = Protocol::masked;
  std::string origin{};  ///< Its identity, which a refresh keeps, as does sharing the same weights again.
  std::string card_digest{};
  std::string tag{};  ///< Trios that give the same one have the same weights, by their owner's word.
  LinkKind link = LinkKind::lan;  ///< By party 0's word.
};

/// What clients may ask of a model.
struct Offer {
  std::vector<Task> tasks;
  std::vector<Protocol> protocols;
};

struct UploadOptions {
  bool replace = true;  ///< It may take the place of another model with its name.

  /// Called once all three parties have accepted the whole model, and before any of them serves it.
  std::function<void()> before_commit{};

  /// For uploads of one model to several trios. The first sets it, and the others take it on.
  std::optional<std::string>* tag = nullptr;
};

struct BatchResult {
  std::vector<float> outputs;      ///< As ClearModel::run() gives them.
  Traffic traffic;                 ///< Of the client and all three parties together.
  bool prepared = false;           ///< The parties served it from their pools.
  std::vector<Readings> readings;  ///< Each party's, if they were asked for.
};

/// What the client and all three parties sent for a sequence. Steps that served other sequences too count
/// whole.
struct SequenceCost {
  Traffic total;
  Traffic first;                         ///< The part of it up to the first result, which has the prefill.
  std::vector<Readings> readings;        ///< As in BatchResult: of a sequence that ran to its end,
  std::vector<Readings> first_readings;  ///< and up to its first result.
  std::size_t steps = 0;                 ///< That gave it results.
};

struct Pacing {
  /// Rising counts of tokens, after each of which the parties pause, and end the request if the sink says so.
  std::span<const int> edges;
  SequenceCost* so_far = nullptr;  ///< Set before each call of the sink.
  std::string* session = nullptr;  ///< Set to the request's, by which another may continue it.
};

/// Takes the tokens of a step of a request with drafts. Gives the next step, or nothing to end the request.
using StepSink = std::function<std::optional<DraftStep>(std::span<const std::int32_t> tokens)>;

/// A client's connection to three parties. Calls are thread-safe. They throw `unavailable`, naming the
/// party, when one cannot be reached, and `refused` when a certificate or its role is not accepted.
class Cluster {
 public:
  /// `config` is a client.toml or an admin.toml.
  explicit Cluster(const std::filesystem::path& config);
  ~Cluster();

  /// The same parties over the same connections, with calls that end at `deadline`.
  [[nodiscard]] Cluster until(Deadline deadline) const;

  /// Those of the three parties, as one text.
  [[nodiscard]] std::string addresses() const;

  /// Throws `unavailable` unless all three pass gRPC's health check. A stop cancels it.
  void check_health(const std::stop_token& stop = {}) const;

  [[nodiscard]] std::array<PartyStatus, kParties> status() const;
  [[nodiscard]] std::vector<StoredModel> list_models() const;
  [[nodiscard]] bool has_model(const std::string& name) const;  ///< At any party.

  /// Fetches the card, and checks that the three parties agree on it. The parties judge the protocol
  /// at each request.
  [[nodiscard]] RemoteModel open_model(const std::string& name, Protocol protocol = Protocol::masked) const;

  /// open_model(), leaving the card empty.
  [[nodiscard]] RemoteModel identify_model(const std::string& name,
                                           Protocol protocol = Protocol::masked) const;

  /// What all the parties that can read a model of that name offer of it. Nothing if none can.
  [[nodiscard]] std::optional<Offer> offer_of(const std::string& name) const;

  /// Shares a model that has its plan. Returns the bytes uploaded.
  std::uint64_t share_model(const std::string& name, const Model& model,
                            const std::function<void(std::uint64_t done, std::uint64_t total)>& progress = {},
                            const std::vector<Protocol>& protocols = {Protocol::masked},
                            const UploadOptions& options = {});
  void remove_model(const std::string& name);

  /// Safe to repeat. A revocation reaches each party that is up.
  void change_access(const v1::AccessRequest& change);
  [[nodiscard]] std::array<v1::AccessEntry, kParties> access(const v1::AccessRequest& thing) const;

  [[nodiscard]] BatchResult run(const RemoteModel& model, Task task, const TokenBatch& batch,
                                Metering metering = Metering::off) const;

  /// As ClearModel's. The sink runs on the calling thread. When it returns false between edges, or throws,
  /// the request is cancelled, and the parties see when. Requests from several threads or clients share the
  /// parties' steps.
  SequenceCost generate(const RemoteModel& model, const Prompt& prompt, const TokenSink& sink,
                        Metering metering = Metering::off, const Pacing& pacing = {}) const;
  SequenceCost generate_in_steps(const RemoteModel& model, const Prompt& prompt, const StepSink& sink,
                                 const Pacing& pacing = {}) const;
  SequenceCost score(const RemoteModel& model, const Prompt& prompt, const LogitSink& sink) const;

  /// run(), with noise. The parties refuse what the model's policy does not allow. Under a budget, a
  /// repeat of a `request_id` gets the first one's answer, so an id must never go with another batch.
  [[nodiscard]] NoisedResult run_noised(const RemoteModel& model, Task task, const TokenBatch& batch,
                                        const privacy::Query& query,
                                        const std::string& request_id = {}) const;

  /// Sets or lifts the policy of the model called `name`, which need not be shared yet.
  void set_policy(const std::string& name, const std::optional<Policy>& policy);
  void set_weakest_protocol(const std::string& name, Protocol protocol);

  /// Throws `refused` if a change has reached only some of the parties. `protocol` says how far to trust
  /// them.
  [[nodiscard]] PolicyStatus policy(const std::string& name, Protocol protocol = Protocol::masked) const;

  /// A name that all three parties have is bad input. Safe to repeat after a failure, as are the rest.
  RemoteCollection create_collection(const CollectionSettings& settings);
  [[nodiscard]] RemoteCollection open_collection(const std::string& name) const;
  [[nodiscard]] bool has_collection(const std::string& name) const;  ///< At any party.
  [[nodiscard]] std::vector<RemoteCollection> list_collections() const;
  void delete_collection(const std::string& name);

  /// For each party: what is wrong with its collections, or nothing.
  [[nodiscard]] std::array<std::string, kParties> collection_problems() const;

  /// With `create`, the parties draw the caller's key if it has none.
  IdKeys id_keys(const RemoteCollection& collection, bool create, bool with_keyed_ids = false);

  /// The key under which all contributors hash subjects. With `create`, the parties draw it if the collection
  /// has neither a key nor a record.
  std::optional<Key> subject_key(const RemoteCollection& collection, bool create);

  /// One request, padded to the collection's length. The model is not run for records that are there already.
  AddResult add_records(const RemoteCollection& collection, const TokenBatch& batch,
                        const std::vector<RecordName>& names);

  /// Withdraws the records with these ids, and all those of these subjects: the caller's own, or anyone's for
  /// an owner. Returns the ids of those that went.
  std::vector<std::string> remove_records(const RemoteCollection& collection,
                                          const std::vector<std::string>& ids,
                                          const std::vector<std::string>& subjects);

  /// Charged anew unless it repeats a `request_id`, which may be empty.
  NoisedResult release(const RemoteCollection& collection, const privacy::Query& query,
                       const std::string& request_id);

  /// `query` is one record, padded to the collection's length.
  [[nodiscard]] SearchResult search(const RemoteCollection& collection, const TokenBatch& query,
                                    int matches) const;

 private:
  struct State;
  explicit Cluster(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

/// Writes keys, certificates and configuration for a trial cluster under `folder`. `hosts` are
/// "host:port". Refuses to overwrite a cluster.
void init_cluster(const std::filesystem::path& folder, const std::array<std::string, kParties>& hosts,
                  LinkKind link = LinkKind::lan, Protocol weakest_protocol = Protocol::masked);

}  // namespace tercet
