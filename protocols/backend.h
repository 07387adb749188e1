#pragma once

// All that runtime/ knows of a protocol. A Backend loads a model, and a loaded model opens runs.

#include <any>
#include <functional>
#include <memory>
#include <optional>

#include "protocols/batch_share.h"
#include "protocols/engine.h"
#include "protocols/handshake.h"
#include "protocols/link_kind.h"
#include "protocols/plan.h"
#include "protocols/readers.h"
#include "protocols/weights.h"
#include "sharing/layout.h"

namespace tercet {

class Meter;
class Preprocessor;

/// Stored records are replicated shares modulo 2 to this power, so every backend can read any other's.
inline constexpr int kRecordRing = 63;
using StoredShare = std::array<std::vector<Word>, 2>;

/// Shared whole numbers outside a model: inputs, tokens, records and sums. Only their backend can read them.
class SharedWords {
 public:
  template <class Share>
  static SharedWords of(Share share) {
    SharedWords words;
    words.size_ = share.size();
    words.share_ = std::move(share);
    return words;
  }

  [[nodiscard]] std::size_t size() const { return size_; }

  /// Throws std::bad_any_cast if these are another backend's.
  template <class Share>
  [[nodiscard]] Share as() const {
    return share_.has_value() ? std::any_cast<Share>(share_) : Share{};
  }

  template <class Share>
  static std::vector<Share> all_as(std::span<const SharedWords> parts) {
    std::vector<Share> shares;
    shares.reserve(parts.size());
    for (const SharedWords& part : parts) shares.push_back(part.as<Share>());
    return shares;
  }

 private:
  std::size_t size_ = 0;
  std::any share_;
};

/// Of a decoder's KV cache.
struct KvShape {
  std::size_t layers = 0;
  std::size_t key_heads = 0;
  std::size_t head_width = 0;
  std::size_t most_slots = 0;  ///< Of any sequence.
};

/// A change to the slots of a sequence that count. docs/conversations.md has the argument.
struct Extension {
  std::size_t first = 0;  ///< The slots that have passed through the model.
  std::size_t slots = 0;  ///< Those that are added.

  /// Of the old slots that count, only this many go on counting. It is needed unless `first` is 0.
  SharedWords keep{};

  /// Only this many of the new slots count, the last ones. If it is empty, all do.
  SharedWords length{};

  /// The first extension's tokens will be rotated by their slots, so later positions include its padding.
  /// Not for a backend that is exact.
  bool by_slot = false;
};

/// A party's shares of a sequence's cache in host memory, where they may outlive their run.
class SavedCache {
 public:
  virtual ~SavedCache() = default;
};

/// The ability to search stored records. Its words are in kRecordRing.
class Ranker {
 public:
  virtual ~Ranker() = default;

  /// Each row of `width` at length 1, in the format `unit`.
  virtual SharedWords unit_rows(const SharedWords& rows, std::size_t width, Format format, Format unit) = 0;
  virtual SharedWords dots(const SharedWords& rows, const SharedWords& vector) = 0;

  /// Rounds `scores`, which have `fraction` bits, to `format`. Gives the best `count`, each made positive
  /// and put above `place_bits` bits that hold its place.
  virtual SharedWords best(const SharedWords& scores, int fraction, Format format, std::size_t count,
                           int place_bits) = 0;
};

/// One party's side of one computation under one set of keys. All parties must make the same calls in the
/// same order. Only deliver() and store() let a share out. Once a call has thrown, it can only be destroyed.
class BackendRun {
 public:
  using Tasks = std::vector<std::function<void()>>;
  using Axes = std::initializer_list<std::array<std::size_t, 2>>;

  /// One result of a decoder's step. `choose` may be empty.
  struct Reply {
    std::function<void()> choose;
    std::function<void()> deliver;
  };

  virtual ~BackendRun() = default;

  /// Applies the model's operations.
  virtual Engine& engine() = 0;

  /// Null unless the backend can search.
  virtual Ranker* ranker() { return nullptr; }

  // The ways in.

  virtual SharedWords input(const ReplicatedShare& share, std::size_t size) = 0;
  virtual SharedWords stored(const StoredShare& share) = 0;
  virtual SharedWords known(std::span<const std::int64_t> numbers) = 0;

  /// From the words of a BatchShare. Any words give some valid batch.
  virtual Inputs batch(const SharedWords& words, std::size_t records, std::size_t tokens) = 0;

  /// As the ids or positions of a decoder's step.
  virtual Value ids(const SharedWords& words) = 0;

  /// A padding mask that hides nothing.
  virtual Value all_present(const Shape& shape) = 0;

  // These send nothing. `axes` are sizes and strides, and `b` is broadcast.

  virtual SharedWords slice(const SharedWords& x, std::size_t first, std::size_t count) = 0;
  virtual SharedWords gather(const SharedWords& x, Axes axes) = 0;
  virtual SharedWords join(std::span<const SharedWords> parts) = 0;
  virtual SharedWords add(const SharedWords& a, const SharedWords& b, Broadcast broadcast) = 0;

  // Decoding.

  /// For a sequence of `slots`, which begin with any that were `saved` by a run of the same model. It must
  /// not outlive this run, in which all caches have the same `shape`.
  virtual std::unique_ptr<SequenceCache> new_cache(const KvShape& shape, std::size_t slots,
                                                   const SavedCache* saved) = 0;

  /// Its first `slots`, which must be all that have passed through the model. Sends nothing.
  virtual std::unique_ptr<SavedCache> save(const SequenceCache& cache, std::size_t slots) = 0;

  /// Any words give a valid extension, and the slots after it all count. Gives the position of the first of
  /// those modulo 2^bits, or nothing if `bits` is 0.
  virtual SharedWords extend(SequenceCache& cache, const Extension& extension, int bits) = 0;

  /// Until the next call, the engine rotates a step's tokens by these positions, and not by their slots
  /// unless there are none. A position from `slots` up stands for some other.
  virtual void place(const SharedWords& positions, std::size_t slots) = 0;

  /// Whether a result's bits follow from the input alone, and so must not depend on the padding.
  [[nodiscard]] virtual bool is_exact() const = 0;

  /// A token for each row of `logits`, by the client's draw for that row.
  virtual SharedWords sample(const Value& logits, const Sampling& sampling, const SharedWords& draws) = 0;

  /// About how many bits that sends for one row.
  virtual std::size_t sampling_bits(const Format& logits, std::size_t vocabulary,
                                    const Sampling& sampling) = 0;

  /// Runs both parts of each reply to a step that has so many `logits`, sharing rounds where it can.
  virtual void reply(std::span<const Reply> replies, std::size_t logits) = 0;

  // The ways out.

  /// A finished value in kRecordRing. It stays shared.
  virtual SharedWords keep(const Value& finished) = 0;
  virtual StoredShare store(const SharedWords& words) = 0;

  /// This party's share for a client: of a finished value, or of the low `bits` of tokens or matches.
  virtual ResultShare deliver(const Value& finished) = 0;
  virtual ResultShare deliver(const SharedWords& words, int bits) = 0;

  // Scheduling.

  /// Runs `tasks` so that they share rounds.
  virtual void together(const Tasks& tasks) = 0;

  /// Messages may be held back until `body` ends. It must talk to the peers only through this run.
  virtual void in_bulk(const std::function<void()>& body) { body(); }

  // A backend that detects cheating throws `cheating` from these. It also agrees on each input, and verifies
  // before each way out.

  /// The parties must have the same `story` of what they are about to do.
  virtual void agree(const std::function<std::string()>& /*story*/) {}

  /// All that was computed so far must be right.
  virtual void verify() {}
};

/// A backend of one party needs only the queue.
struct RunSetup {
  Peers* peers = nullptr;
  std::shared_ptr<Device> queue;
  std::optional<PairKeys> keys;  ///< They must never serve another run.
  LinkKind link = LinkKind::lan;
  Meter* meter = nullptr;
};

/// One party's weights, in the forms that its backend multiplies. Several runs may use them at once.
class LoadedModel {
 public:
  virtual ~LoadedModel() = default;

  /// `tensor` is a share under the backend's modulus.
  virtual void add(int party, Device& device, const TensorShare& tensor, WeightUse use) = 0;

  /// Lets it send and hold less. It comes before add(), and all three parties must be told the same.
  virtual void foresee(const Readers& /*readers*/) {}

  /// The run must not outlive this.
  [[nodiscard]] virtual std::unique_ptr<BackendRun> open(RunSetup setup) const = 0;
};

class Backend {
 public:
  explicit Backend(const ProtocolTraits& traits) : traits_(traits) {}
  virtual ~Backend() = default;

  [[nodiscard]] const ProtocolTraits& traits() const { return traits_; }

  /// Throws bad_input, naming the tensor, if the plan is too wide.
  virtual void check_plan(const NumberPlan& /*plan*/) const {}

  /// The bytes that a party keeps for each number of a weight, if it has been told of these readers.
  [[nodiscard]] virtual std::size_t weight_bytes(const NumberPlan& /*plan*/, const Readers& /*readers*/,
                                                 const std::string& /*name*/, WeightUse /*use*/) const {
    return traits_.share_words * sizeof(Word);
  }

  /// A model with no weights yet. Work on stored records needs none, and an empty plan.
  [[nodiscard]] virtual std::unique_ptr<LoadedModel> load(NumberPlan plan) const = 0;

  /// Null unless it can do part of a request before the input is known.
  [[nodiscard]] virtual const Preprocessor* preprocessor() const { return nullptr; }

 private:
  ProtocolTraits traits_;
};

const Backend& backend_of(Protocol protocol);

/// One party with no privacy, which gives the bits of the exact backends. A share's first component is the
/// secret itself.
const Backend& clear_backend();

/// `request` as the parties agree on it, so that it binds the backend and its version.
std::string request_under(Protocol protocol, std::string_view request);

}  // namespace tercet
