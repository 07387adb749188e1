#pragma once

#include "tercet/client.h"

/// Differential privacy: the accountant, noised requests, policies and collections. docs/privacy.md says what
/// each protects. All but the accountant need parties and an encoder.
///
/// These structs and enumerations grow as those of client.h do. A call that spends a budget checks all of its
/// input first, and is never charged twice by a retry.
namespace tercet::sdk {

struct Promise {
  double epsilon = 0;
  double delta = 0;
};

// ---- Accounting ----

/// The least sigma of Gaussian noise that keeps `promise` in one use.
double calibrate(const Promise& promise, double sensitivity = 1);

/// Noise on a query that one record can move by `sensitivity`, used `count` times.
struct Mechanism {
  enum class Kind { gaussian, discrete_gaussian, laplace, poisson_gaussian };

  Kind kind = Kind::gaussian;
  double scale = 0;  ///< Sigma, or Laplace's scale.
  double sensitivity = 1;
  double rate = 1;  ///< For `poisson_gaussian`: the chance that a record is sampled.
  std::uint64_t count = 1;
};

/// Upper bounds on epsilon, of which `pld` is the least.
struct Composition {
  double pld = 0;
  double rdp = 0;
  double basic = 0;
};

/// For uses whose parameters were all fixed beforehand.
Composition compose(const std::vector<Mechanism>& mechanisms, double delta);

struct Budget {
  Promise total;
  double spent = 0;       ///< An epsilon, at the total's delta,
  double affordable = 0;  ///< as is the most that one more release can have. The two do not add up.
  std::uint64_t releases = 0;
};

// ---- Noised requests ----

enum class Structure { gaussian, low_rank, sparse, attention_aware, block };

/// How a vector is bounded before it gets noise. Any choice keeps the promise, and decides only the accuracy.
struct Clipping {
  Structure structure = Structure::gaussian;
  std::optional<double> clip{};     ///< The longest that the vector may be. A profile has a default.
  std::optional<int> keep{};        ///< The rank of `low_rank`, or how many values `sparse` keeps.
  std::filesystem::path profile{};  ///< A file that `tercet privacy profile` wrote for this model.
};

/// By default, logits or an embedding are clipped and noised. The last two fields each choose another way.
struct Noise {
  Promise promise;  ///< For each record.
  Clipping clipping{};
  bool randomised_response = false;  ///< Give only a label, which may be a random one. It uses no delta.
  std::optional<int> cut_layer{};    ///< Noise the state after this layer's attention, counting from 0.
};

/// What a result has had.
struct Privacy {
  Promise promise;
  double noise_std = 0;            ///< Of all the noise in one value; for a cut layer, in one of the state.
  std::vector<double> deviations;  ///< The same for each value, where they differ.
  std::optional<double> truth;     ///< For a randomised response: the chance that the label is the model's.
};

struct Noised {
  std::vector<double> values;  ///< Logits or an embedding. Empty for a randomised response.
  std::string label;           ///< From the noised logits, as `score` is.
  std::optional<double> score;
  Privacy privacy;
};

/// Every record is padded to `options.pad_to`: by default 128, or the model's limit if that is less. Results
/// are delivered request by request, so none that was paid for is lost to a later failure.
Cost classify_noised(const Model& model, const std::vector<Record>& records, const Noise& noise,
                     const Sink<Noised>& sink, const RunOptions& options = {});
Cost embed_noised(const Model& model, const std::vector<Record>& records, const Noise& noise,
                  const Sink<Noised>& sink, const RunOptions& options = {});

// ---- Policies ----

/// What the parties demand of every request to a model. They refuse whatever has no noise.
struct Policy {
  Promise floor;                    ///< No record's result may have less noise than this needs.
  std::optional<Promise> budget{};  ///< For all the records of each client together.
};

struct PolicyInfo {
  std::optional<Policy> policy;
  std::optional<Budget> budget;  ///< The caller's, where the policy has one.
  Protocol weakest_protocol = Protocol::masked;
};

/// Sets or lifts a policy. It belongs to the name `model`, and outlasts sharing a model again under it.
void set_policy(const Client& client, const std::string& model, const std::optional<Policy>& policy);
PolicyInfo get_policy(const Client& client, const std::string& model);

/// Makes each party refuse to run `model` under a weaker protocol. Only `aby3` is stronger than the others,
/// so any of those lifts the demand. It belongs to the name too, and set_policy() leaves it as it is.
void set_weakest_protocol(const Client& client, const std::string& model, Protocol protocol);

/// Client::share(), with the policy in force before the shares are in use.
ShareReport share_with_policy(const Client& client, const std::string& checkpoint, const std::string& name,
                              const Policy& policy, const ShareOptions& options = {});

// ---- Collections ----

enum class Statistic { labels, mean, terms, attention };

struct CollectionOptions {
  /// Every record is padded to this length: by default 128, or the model's limit if that is less.
  std::optional<int> tokens{};
  /// Empty for all that the model can serve but `terms`, for which the parties keep shares of the tokens.
  /// `mean` and `attention` come together.
  std::vector<Statistic> statistics{};
  /// Makes the promise for subjects instead of records, and a release reads at most this many of each.
  std::optional<int> max_per_subject{};
  /// Lets its creator, those granted `search` and admins call search(). Against them, it promises nothing.
  bool searchable = false;
};

struct CollectionInfo {
  std::string name;
  std::string id;  ///< Random. A collection made again under the same name has another.
  std::string model;
  CollectionOptions options;  ///< With the defaults filled in.
  std::uint64_t records = 0;
  Budget budget;
  std::string problem;                   ///< Empty if the collection can be used.
  Protocol protocol = Protocol::masked;  ///< Its creator's. Nothing is added or released under a weaker one.
  std::string cluster{};                 ///< The file of the trio that it lives in.
  std::string searcher{};                ///< If it is searchable, its creator.
};

/// The terms on which a contributor adds records. Collection::add() throws `refused` for any others, and for
/// a collection whose protocol is weaker than the one that the client asked for.
struct Consent {
  double max_epsilon = 10;
  double max_delta = 1e-5;
  bool allow_search = false;
  bool allow_recreated = false;  ///< A new collection under a name that this contributor has added to.
};

/// The parties see which records have one subject, so it must say nothing of the text.
struct Contribution {
  Record record;
  std::string id{};       ///< The contributor's own, which no party sees. Give all records one, or none.
  std::string subject{};  ///< Empty just where the collection has no `max_per_subject`.
};

enum class Added {
  added,
  present,       ///< The caller had added this record.
  taken,         ///< Refused: another contributor has a record that is stored under the same name.
  subject_full,  ///< Refused: the caller has as many records of its subject as the collection allows.
  conflict,      ///< Refused: the caller had added another text or subject under this id.
};

struct RemoveOptions {
  /// For the collection's creator or an admin: an id stands for the record of every contributor who gave it.
  /// That needs the right to search, unless the id is stored in the clear.
  bool all_contributors = false;
};

struct ReleaseOptions {
  /// A later release with the same id and parameters gives the same answer again, free. Without one, a random
  /// one is used, and named by an error that may have followed a charge. If the process is stopped
  /// instead, the same release later goes under that id.
  std::string request_id{};

  /// For `mean` and `attention`. Without a profile, the clip is by default 1 where the model normalises its
  /// embeddings, and otherwise the square root of their width.
  Clipping clipping{};

  /// For `terms`: a record counts its first `cap` tokens (32), and each token at most `repeats` times (1).
  std::optional<int> cap{};
  std::optional<int> repeats{};

  /// For `attention`: a record's weight is exp((cosine − saturation) / temperature), or 1 if that is less.
  /// The cosine is with the embedding of `query`, of which the parties see only the bucket of its length.
  std::string query{};
  std::optional<double> temperature{};  ///< 0.1 by default.
  std::optional<double> saturation{};   ///< 0.5 by default.

  /// Shows the parties `query`, so that its stored answer can be fetched with any key and not only this one.
  bool public_query = false;
};

struct Count {
  std::string text;     ///< A label or a token.
  std::int32_t id = 0;  ///< Its place among the labels, or in the vocabulary.
  double count = 0;     ///< With noise, so it is not whole and can be negative.
};

struct Release {
  /// For `labels`, in the model's order. For `terms`, largest first and without special tokens.
  std::vector<Count> counts;
  double threshold = 0;  ///< In 19 releases of 20 or more, noise alone lifts no count from 0 to above this.
  std::vector<double> embedding;  ///< For `mean` and `attention`.
  double weight = 0;              ///< For `attention`: the noised sum of the records' weights.
  Privacy privacy;
  std::uint64_t records = 0;  ///< That it read. Noised, where a cap for subjects spans several contributors.
  bool repeated = false;      ///< It is the stored answer for its request id.
  Budget budget;              ///< After this release.
  Cost cost;
  std::string request_id{};  ///< With which it can be had again.
};

struct SearchOptions {
  int top_k = 10;  ///< Up to 256.
  bool truncate =
      false;  ///< Cut a query that is longer than the collection's records, instead of refusing it.
};

struct Match {
  std::string id;
  double score = 0;  ///< The cosine of the record's embedding with the query's.
};

struct Matches {
  std::vector<Match> matches;  ///< Best first.
  std::uint64_t records = 0;   ///< How many were searched.
  Cost cost;
};

/// Texts of many contributors, of which the parties keep shares and release noised statistics. Copies
/// share it, it keeps its client's parties alive, and calls are thread-safe.
class Collection {
 public:
  /// `model` is named as for Client::open(). `budget` is for the collection's lifetime.
  static Collection create(const Client& client, const std::string& name, const std::string& model,
                           const Promise& budget, const CollectionOptions& options = {});
  static Collection open(const Client& client, const std::string& name);

  /// Asks the parties anew.
  [[nodiscard]] CollectionInfo info() const;

  /// Reports what became of each record. Safe to repeat. Uses the options `truncate` and `batch_tokens`. A
  /// collection from create() needs no consent, since the caller chose its terms.
  Cost add(const std::vector<Contribution>& records, const Sink<Added>& sink, const RunOptions& options = {},
           const Consent& consent = {}) const;

  /// The ids that add() gives records that have none. Each follows from the caller's key, the subject, the
  /// text and how many earlier records have the same, so a list that has grown keeps its ids.
  [[nodiscard]] std::vector<std::string> derive_ids(const std::vector<Contribution>& records) const;

  /// Withdraws the caller's records with these ids, and all its records of these subjects. An owner withdraws
  /// anyone's by subject. Returns the ids of those that went.
  std::vector<std::string> remove(const std::vector<std::string>& ids,
                                  const std::vector<std::string>& subjects = {},
                                  const RemoveOptions& options = {}) const;

  /// Spends `promise` from the budget, or throws `refused`.
  [[nodiscard]] Release release(Statistic statistic, const Promise& promise,
                                const ReleaseOptions& options = {}) const;

  /// For whoever may search a searchable collection. No party learns the query or the matches. It adds no
  /// noise, and spends no budget.
  [[nodiscard]] Matches search(const std::string& query, const SearchOptions& options = {}) const;

 private:
  friend struct Internals;
  struct State;
  explicit Collection(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

std::vector<CollectionInfo> list_collections(const Client& client);

/// Deletes a collection with all its records.
void delete_collection(const Client& client, const std::string& name);

/// A new record id, of 128 random bits.
std::string random_id();

}  // namespace tercet::sdk
