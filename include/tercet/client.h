#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tercet/error.h"

/// Tercet's C++ SDK. Every failure is a tercet::Error, and all text is UTF-8.
///
/// Later versions add fields at the end of these structs, and values to these enumerations. Name the fields
/// that you set, and do not unpack a struct with a structured binding.
namespace tercet::sdk {

/// The library's version, such as "0.1.0".
std::string version();

// ---- Inputs ----

/// One text, or a pair of texts.
struct Record {
  Record(const char* text) : text(text) {}
  Record(std::string text) : text(std::move(text)) {}
  Record(std::string text, std::string pair) : text(std::move(text)), pair(std::move(pair)) {}

  std::string text;
  std::optional<std::string> pair;
  std::string name;  ///< What an error calls it; by default "record N", from 1. It is never sent.
};

/// How `tag` turns the labels of tokens into entities. Both follow transformers' pipeline.
enum class Aggregation {
  simple,  ///< Each token has its own label, so an entity can end inside a word.
  first,   ///< Each word has the label of its first token.
};

struct RunOptions {
  /// Cut a record that is too long, instead of refusing the call.
  bool truncate = false;
  /// Pad every record to this many tokens, so that the parties learn nothing about lengths. By default a
  /// record is padded to the next of 16, 32, 48, 64, 96, 128, 192, 256, ...
  std::optional<int> pad_to{};
  /// The most tokens in one request, padding included. A longer record goes alone.
  int batch_tokens = 1024;
  Aggregation aggregation = Aggregation::first;
  /// Run a record that is too long in overlapping windows, and merge their results. The parties see how many
  /// windows there are.
  bool chunk = false;
  /// Which of a sentence model's prompts goes before each text; by default the model's own choice.
  std::optional<std::string> prompt_name{};
  /// Otherwise the `_each` forms deliver each result as soon as it is ready.
  bool in_order = true;
};

struct TokenizeOptions {
  bool special = true;  ///< Add the model's special tokens, and parse those in the text.
};

/// What a reply has gained. The texts of a reply's pieces add up to its text.
struct Piece {
  std::size_t index = 0;           ///< Of the prompt, where there are several.
  std::optional<std::int32_t> id;  ///< Absent only in a last piece, of text that was held back.
  std::string text;                ///< Whole characters. It can be empty.
};

struct GenerateOptions {
  /// The parties reserve memory for this many tokens, however short the reply turns out.
  int max_tokens = 128;
  /// Up to 100. Below 0.001, the likeliest token is taken.
  double temperature = 0;
  /// Sample among only this many of the likeliest tokens, up to 512. 0 is no limit.
  int top_k = 0;
  /// Fixes the draws of sampling, and nothing else. It is never sent.
  std::optional<std::uint64_t> seed{};
  /// The reply ends before the first of these.
  std::vector<std::string> stop{};
  /// Pad the prompt to this many tokens, instead of as RunOptions does by default.
  std::optional<int> pad_to{};
  /// Sees each token as it comes, and returns whether its reply should go on. An exception ends the call.
  std::function<bool(const Piece&)> on_token{};
  /// For the chat template: a JSON list of the tools that the model may call,
  std::string tools{};
  /// and whether a model that can reason before it answers should; by default as its template says.
  std::optional<bool> enable_thinking{};

  /// The parties keep a conversation's cache for its next turn, and so learn which requests belong together.
  /// With `pad_to` they never do.
  bool cache = true;
  /// Model::reply() keeps a cache only with a key, and goes on from it only with the same one. Give each of
  /// your users a secret one, or one can tell by the delay what another has said. It is never sent.
  std::string cache_key{};

  /// Propose several tokens for each of the parties' steps, which leaves the reply as it is. "lookup" takes
  /// them from the text so far. Anything else is a small checkpoint with the model's tokenizer, which runs
  /// here in cleartext. A clear client ignores it.
  std::string draft{};
  /// How many, up to 8; by default as suits the parties' link.
  std::optional<int> draft_tokens{};
};

/// A turn of a conversation.
struct Message {
  std::string role;  ///< "system", "developer", "user", "assistant" or "tool".
  std::string content;
};

struct PerplexityOptions {
  std::optional<int> context{};  ///< Tokens in a window; by default the model's context, at most 1,024.
  std::optional<int> windows{};  ///< The most windows to score; by default all.
};

// ---- Results ----

/// What a call cost, leaving out the start of local parties and the loading or sharing of a model.
struct Cost {
  double seconds = 0;
  std::uint64_t bytes = 0;         ///< All that the client and the parties sent, before framing.
  std::uint64_t online_bytes = 0;  ///< The part of `bytes` that depends on the input.
  std::uint64_t rounds = 0;        ///< The longest chain of one-way messages, summed over the requests.
  std::uint64_t requests = 0;
  std::uint64_t steps = 0;  ///< In which a decoder chose tokens for a reply. Without a draft, one for each.
};

struct Classification {
  std::string label;  ///< The one with the largest logit.
  float score = 0;
  std::vector<float> logits;  ///< In the order of ModelInfo::labels, as `scores` is.
  std::vector<float> scores;
};

struct Embedding {
  std::vector<float> values;
};

struct Entity {
  std::string label;
  float score = 0;
  std::size_t start = 0;  ///< In characters (code points) of the record's text.
  std::size_t end = 0;    ///< One past the last character.
  std::string text;
};

struct Tagging {
  std::vector<Entity> entities;
};

struct Relevance {
  float score = 0;
  float logit = 0;
  std::size_t rank = 0;  ///< 1 for the best document.
};

enum class FinishReason {
  stop,       ///< At a stop token or a stop string.
  length,     ///< At `max_tokens`, or at the end of the model's context.
  cancelled,  ///< By `on_token`.
};

struct Generation {
  std::string text;               ///< The continuation alone, without any stop string.
  std::vector<std::int32_t> ids;  ///< Without a stop token, but with those that spelled a stop string.
  FinishReason finish_reason = FinishReason::length;
  std::size_t prompt_tokens = 0;
  Cost cost;  ///< Shared steps count whole. Beside another client, only an admin is told the traffic.
};

/// A token of a text, and the model's logits for the token after it.
struct Prediction {
  std::int32_t id = 0;
  std::vector<float> logits;
};

struct Perplexity {
  double perplexity = 0;
  std::size_t tokens = 0;  ///< How many were predicted: all but the first of each window.
  std::size_t windows = 0;
  Cost cost;
};

template <class Result>
struct Results {
  std::vector<Result> records;  ///< In the order of the input.
  Cost cost;
};

/// Receives each record's index and result, in the order of the input. An exception from it ends the call.
template <class Result>
using Sink = std::function<void(std::size_t index, Result result)>;

// ---- Models and parties ----

/// How the parties compute. All but `masked` round exactly, and give the bits of ClearEngine::exact.
enum class Protocol {
  masked,      ///< The fastest. It trusts each party to follow it, as `replicated` and `bgw` do.
  replicated,  ///< On replicated shares.
  aby3,        ///< The strongest: if one party cheats, a call throws `cheating` and gives no wrong result.
  bgw,         ///< On Shamir shares.
};

/// These use the names above. The second throws `bad_input` for any other.
std::string protocol_name(Protocol protocol);
Protocol parse_protocol(std::string_view name);

/// A signed fixed-point format of the number plan.
struct TensorFormat {
  std::string name;
  bool weight = false;  ///< A weight, rather than a value computed from the input.
  int bits = 0;
  int fraction_bits = 0;
  bool proven = false;  ///< The width holds for every input. Otherwise it was calibrated on samples.
};

/// The public card of a model: what its parties and clients may know.
struct ModelInfo {
  std::string architecture;
  std::vector<std::string> tasks;
  std::vector<std::string> labels;
  int vocabulary = 0;
  int max_tokens = 0;  ///< The longest record, or a decoder's context.
  int width = 0;
  int layers = 0;
  int heads = 0;
  std::vector<TensorFormat> plan;  ///< Only Client::inspect() is sure to fill it.
  std::string json;                ///< All of the card but its tokenizer, as one line.
  bool decoder = false;            ///< It continues text. Only then are the next two filled.
  int key_heads = 0;
  std::vector<std::int32_t> stop_ids;
  int embedding_width = 0;  ///< `width`, unless the model keeps only the start of an embedding.
  bool public_weights = false;
  /// For public weights, in hexadecimal. It covers them, the plan and the tokenizer, and so equals what
  /// Client::inspect() gives for the published checkpoint just if the parties run that.
  std::string public_digest{};
};

struct ModelEntry {
  std::string name;
  std::string architecture;
  std::string scheme;
  std::uint64_t stored_bytes = 0;     ///< Summed over the parties.
  std::string problem;                ///< Empty if the model can be used.
  std::vector<Protocol> protocols{};  ///< That it was shared for.
  std::string cluster{};              ///< The file of the trio that has it.
  bool public_weights = false;
};

/// A party's cache of the keys and values of decoders.
struct CacheInfo {
  std::uint64_t pages = 0;       ///< Held by running requests,
  std::uint64_t used_bytes = 0;  ///< and their size.
  std::uint64_t bytes = 0;       ///< The most that they may hold.
  std::uint64_t running = 0;     ///< Requests.
  std::uint64_t waiting = 0;     ///< Requests that wait for room. Party 0 keeps the queue.
};

/// A party's pool of preprocessing for requests to encoders.
struct PoolInfo {
  std::uint64_t ready = 0;       ///< Requests that it has prepared for.
  std::uint64_t used_bytes = 0;  ///< Of those, and of any that are being made or used.
  std::uint64_t bytes = 0;       ///< The most that they may hold; 0 if it has no pool.
};

/// One party's link to another.
struct LinkInfo {
  int peer = 0;
  std::string address;  ///< At which the party dials that peer.
  std::string fault;    ///< Empty if the link works both ways. Else as PartyInfo's, or "one-way".
  std::string problem;
};

struct CertificateInfo {
  std::string holder;  ///< Such as "party 1" or "client ada".
  std::string fingerprint;
  std::int64_t expiry = 0;  ///< In seconds since 1970.
};

struct PartyInfo {
  std::string address;
  bool ready = false;
  std::string problem;  ///< Why it is not ready.
  std::string device;
  std::string version;
  CacheInfo cache;
  PoolInfo pool{};
  Protocol weakest_protocol = Protocol::masked;  ///< That its operator allows.
  std::string cluster{};                         ///< The file of its trio.

  /// Why this client cannot call it, if so: "name", "port", "network", "certificate", "version" or "other".
  std::string fault{};
  std::vector<LinkInfo> links{};  ///< Empty if it is unreachable.
  std::vector<CertificateInfo>
      certificates{};  ///< Its own, its peers' as it has pinned them, and this client's.
};

struct ShareOptions {
  /// What clients may ask for, of "embed", "classify" and "tag", or of a decoder's "generate" and "score".
  /// Empty keeps those of the model that has the name now. A new one gets only its head, or only "generate",
  /// since the others let clients solve for weights. Local parties get all.
  std::vector<std::string> tasks{};
  /// What clients may run it under. Empty keeps those of the model that has the name now, and is otherwise
  /// the client's own protocol.
  std::vector<Protocol> protocols{};
  /// Calls set_weakest_protocol() before the shares are in use. Without it, that policy stays as it is.
  std::optional<Protocol> weakest_protocol{};
  /// It may take the place of another model with that name. The same weights need no such leave.
  bool replace = false;
  /// Gives every party the weights themselves. That takes a quarter of the memory, and fewer bytes for each
  /// request. Inputs and results stay as secret.
  bool public_weights = false;
};

struct ShareReport {
  std::uint64_t uploaded_bytes = 0;  ///< To all trios together.
  ModelInfo model;
  std::vector<Protocol> protocols{};
};

class Chat;
struct Internals;

/// An open model. Copies share it, it keeps its client's parties alive, and calls are thread-safe.
///
/// Each call checks all of its records before it starts any work. The `_each` forms deliver results after
/// each request, and so suit long jobs.
class Model {
 public:
  [[nodiscard]] ModelInfo info() const;
  [[nodiscard]] std::vector<std::int32_t> tokenize(std::string_view text,
                                                   const TokenizeOptions& options = {}) const;

  [[nodiscard]] Results<Classification> classify(const std::vector<Record>& records,
                                                 const RunOptions& options = {}) const;
  [[nodiscard]] Results<Embedding> embed(const std::vector<Record>& records,
                                         const RunOptions& options = {}) const;
  [[nodiscard]] Results<Tagging> tag(const std::vector<Record>& records,
                                     const RunOptions& options = {}) const;

  /// Scores each document against `query`, with a cross-encoder that has one logit.
  [[nodiscard]] Results<Relevance> rerank(const std::string& query, const std::vector<Record>& documents,
                                          const RunOptions& options = {}) const;

  Cost classify_each(const std::vector<Record>& records, const Sink<Classification>& sink,
                     const RunOptions& options = {}) const;
  Cost embed_each(const std::vector<Record>& records, const Sink<Embedding>& sink,
                  const RunOptions& options = {}) const;
  Cost tag_each(const std::vector<Record>& records, const Sink<Tagging>& sink,
                const RunOptions& options = {}) const;

  // The rest need a decoder.

  /// Continues `prompt`, which must leave room in the model's context.
  Generation generate(const std::string& prompt, const GenerateOptions& options = {}) const;

  /// Continues up to 16 prompts at once, which share the parties' rounds. Each has the draws that it would
  /// have alone. The callbacks are called one at a time, but from several threads.
  Cost generate_each(const std::vector<Record>& prompts, const Sink<Generation>& sink,
                     const GenerateOptions& options = {}) const;

  /// A conversation that starts with `history`. Refuses a model whose chat template is missing or unknown.
  [[nodiscard]] Chat chat(std::vector<Message> history = {}) const;

  /// The assistant's next turn after `messages`. Unlike a Chat, it refuses a conversation that is too long.
  Generation reply(const std::vector<Message>& messages, const GenerateOptions& options = {}) const;

  /// These need the task "score". The first gives a record for each token of a text that fits the context.
  [[nodiscard]] Results<Prediction> logits(std::string_view text, const TokenizeOptions& options = {}) const;
  [[nodiscard]] Perplexity perplexity(std::string_view text, const PerplexityOptions& options = {}) const;

 private:
  friend class Chat;
  friend class Client;
  friend struct Internals;
  struct State;
  explicit Model(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

/// A conversation with a model, for one thread at a time. A copy goes on separately.
class Chat {
 public:
  /// Adds the user's turn and the model's reply to it, even a cancelled one. If it throws, it adds nothing.
  /// Where the context has too little room, it first drops the oldest turns, and gives notice of that.
  Generation reply(const std::string& text, const GenerateOptions& options = {});

  [[nodiscard]] const std::vector<Message>& messages() const { return messages_; }

 private:
  friend class Model;
  struct State;
  Chat(std::shared_ptr<const State> state, std::vector<Message> messages)
      : state_(std::move(state)), messages_(std::move(messages)) {}

  std::shared_ptr<const State> state_;
  std::vector<Message> messages_;
};

// ---- Clients ----

struct Progress {
  enum class Unit { bytes, records, tokens };

  std::string activity;
  std::uint64_t done = 0;
  std::uint64_t total = 0;  ///< 0 if it is not known.
  Unit unit = Unit::bytes;
};

/// How a client of running clusters rides out their faults. docs/failures.md has the rules. Times are in
/// seconds.
struct FaultOptions {
  /// How long after a fault a request stops waiting for its parties to come back. With 0 it only fails over.
  double patience = 8;
  /// The most that one request may take, with its retries. A call can make several, as Cost counts them.
  std::optional<double> timeout{};
  /// Wait as after a fault when the parties are overloaded, instead of throwing `unavailable` at once.
  bool wait_when_busy = false;
};

/// The SDK prints nothing. It reports through the first two.
struct ClientOptions {
  std::function<void(const Progress&)> on_progress{};
  std::function<void(const std::string&)> on_notice{};  ///< Warnings, and slow steps that have no measure.

  /// For all that parties compute for this client. By default it is `masked`, and a collection's own for that
  /// collection. No call ever falls back on another. A clear client ignores it.
  std::optional<Protocol> protocol{};

  FaultOptions faults{};

  /// As in ShareOptions, for the checkpoints that a local or a clear client opens or inspects.
  bool public_weights = false;
};

enum class Device { automatic, cpu, cuda };

struct LocalOptions {
  Device device = Device::automatic;
  /// Where certificates and shares are kept between runs; by default `local` under $TERCET_HOME.
  std::filesystem::path folder{};
};

enum class ClearEngine {
  floating,
  fixed,  ///< Fixed point, with every range of the number plan checked.
  exact,  ///< The very bits that `replicated`, `aby3` and `bgw` give.
};

/// Where models run. Copies share one connection, and calls are thread-safe.
///
/// A `checkpoint` is a Hugging Face id, a folder or a .gguf file.
class Client {
 public:
  /// A running cluster, from its client.toml or admin.toml.
  static Client connect(const std::filesystem::path& cluster_file, const ClientOptions& options = {});

  /// Several running clusters, each a trio of parties. A model runs on whichever trio has it and is serving,
  /// and a collection on the one that has it. The calls that list, share or remove act on each.
  static Client connect_all(const std::vector<std::filesystem::path>& cluster_files,
                            const ClientOptions& options = {});

  /// Three `mpc-party` processes on this machine, which gives no separation of trust. They start when first
  /// needed, and stop with the last copy of this client and of its models.
  static Client local(const LocalOptions& local = {}, const ClientOptions& options = {});

  /// A reference engine on the CPU, with no parties and no privacy.
  static Client clear(ClearEngine engine = ClearEngine::floating, const ClientOptions& options = {});

  /// The `floating` engine on `device`. `automatic` takes a GPU if there is one with room for the model.
  static Client clear_on(Device device, const ClientOptions& options = {});

  /// On a cluster, `model` is the name that it was shared under. Otherwise it is a checkpoint, whose weights
  /// are loaded, or shared if the local parties lack them, by the first call that needs them.
  [[nodiscard]] Model open(const std::string& model) const;

  /// The card and number plan of `model`, which is named as for open(). Proves the plan of a checkpoint.
  [[nodiscard]] ModelInfo inspect(const std::string& model) const;

  // These need parties, so a clear client refuses them.

  [[nodiscard]] std::vector<PartyInfo> status() const;  ///< Three for each trio.
  [[nodiscard]] std::vector<ModelEntry> list_models() const;

  /// Splits a checkpoint's weights among the parties. Only the creator of `name`, or an admin, may share it
  /// again.
  ShareReport share(const std::string& checkpoint, const std::string& name,
                    const ShareOptions& options = {}) const;
  void remove_model(const std::string& name) const;

 private:
  friend struct Internals;
  struct State;
  explicit Client(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

/// The token ids of `text`, from a checkpoint's tokenizer alone: no weights are downloaded or read.
std::vector<std::int32_t> tokenize(const std::string& checkpoint, std::string_view text,
                                   const TokenizeOptions& options = {}, const ClientOptions& client = {});

}  // namespace tercet::sdk
