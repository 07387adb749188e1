#include "protocols/masked/backend.h"

#include <limits>

#include "core/cpu_device.h"
#include "protocols/masked/masked_engine.h"
#include "protocols/masked/sampling.h"
#include "protocols/meter/meter.h"

namespace tercet::masked {
namespace {

static_assert(kFullRing == kRecordRing);

struct MaskedModel final : LoadedModel {
  explicit MaskedModel(NumberPlan plan) : plan(std::move(plan)) {}

  void add(int party, Device& device, const TensorShare& tensor, WeightUse use) override {
    weights.add(party, device, plan, rings, tensor, use);
    if (!host && !is_cpu(device)) host = make_cpu_device();
  }

  void foresee(const Readers& readers) override { rings = {plan, readers}; }

  [[nodiscard]] std::unique_ptr<BackendRun> open(RunSetup setup) const override;

  NumberPlan plan;
  SharedWeights weights;
  ResultRings rings;
  std::unique_ptr<Device> host;  ///< For small steps, where the weights are on a GPU.
};

/// Its words are Terms. A party's first replicated component is its additive term.
class MaskedRun final : public BackendRun {
 public:
  MaskedRun(const MaskedModel& model, Session& session)
      : session_(session), engine_(session, model.weights, model.plan, model.rings) {}

  MaskedRun(const MaskedModel& model, RunSetup setup)
      : queue_(std::move(setup.queue)),
        meter_(setup.meter),
        host_(model.host ? Meter::watch(meter_, model.host->fork()) : nullptr),
        own_(std::in_place, *setup.peers, Places(*queue_, host_.get()), setup.keys.value(), setup.link),
        session_(*own_),
        engine_(session_, model.weights, model.plan, model.rings) {}

  Engine& engine() override { return engine_; }

  SharedWords input(const ReplicatedShare& share, std::size_t size) override {
    return words({expand(session_.device(), share, size)[0], kFullRing});
  }

  SharedWords stored(const StoredShare& share) override {
    return words({session_.device().upload_words(share[0]), kFullRing});
  }

  SharedWords known(std::span<const std::int64_t> numbers) override {
    return words(as_terms(local_.known(std::vector<Word>(numbers.begin(), numbers.end()))));
  }

  Inputs batch(const SharedWords& x, std::size_t records, std::size_t tokens) override {
    return engine_.input(terms(x).words, {records, tokens, 1});
  }

  Value ids(const SharedWords& x) override { return engine_.ids(terms(x)); }
  Value all_present(const Shape& shape) override { return engine_.all_present(shape); }

  SharedWords slice(const SharedWords& x, std::size_t first, std::size_t count) override {
    Terms some = terms(x);
    some.words = some.words.slice(first, count);
    return words(some);
  }

  SharedWords gather(const SharedWords& x, Axes axes) override {
    return words(local_.gather(terms(x), axes));
  }
  SharedWords join(std::span<const SharedWords> parts) override {
    return words(local_.join(SharedWords::all_as<Terms>(parts)));
  }

  SharedWords add(const SharedWords& a, const SharedWords& b, Broadcast broadcast) override {
    return words(local_.add(terms(a), terms(b), broadcast));
  }

  std::unique_ptr<SequenceCache> new_cache(const KvShape& shape, std::size_t slots,
                                           const SavedCache* saved) override {
    // The caller limits the pages that are in use, and so those that the pool ever allocates.
    if (!pool_) {
      pool_.emplace(session_.device(),
                    CacheShape{shape.layers, shape.key_heads, shape.head_width, shape.most_slots},
                    std::numeric_limits<std::size_t>::max());
    }
    if (saved == nullptr) return std::make_unique<PagedSequence>(*pool_, slots);
    return std::make_unique<PagedSequence>(session_.device(), *pool_, slots,
                                           dynamic_cast<const SavedSequence&>(*saved));
  }

  std::unique_ptr<SavedCache> save(const SequenceCache& cache, std::size_t slots) override {
    return std::make_unique<SavedSequence>(
        dynamic_cast<const PagedSequence&>(cache).save(session_.device(), slots));
  }

  SharedWords extend(SequenceCache& cache, const Extension& extension, int bits) override {
    auto& sequence = dynamic_cast<PagedSequence&>(cache);
    sequence.extend(session_, extension);
    return bits == 0 ? SharedWords{} : words(sequence.next_position(local_));
  }

  void place(const SharedWords& positions, std::size_t slots) override {
    engine_.place(terms(positions), slots);
  }
  [[nodiscard]] bool is_exact() const override { return false; }

  SharedWords sample(const Value& logits, const Sampling& sampling, const SharedWords& draws) override {
    return words(as_terms(engine_.sample(logits, sampling, terms(draws))));
  }

  std::size_t sampling_bits(const Format& logits, std::size_t vocabulary, const Sampling& sampling) override {
    const Cost cost = sample_cost({logits, vocabulary, sampling});
    return cost.online_bits + cost.offline_bits;
  }

  void reply(std::span<const Reply> replies, std::size_t /*logits*/) override {
    const bool samples = std::ranges::any_of(replies, [](const Reply& each) { return bool{each.choose}; });
    const Meter::Operation operation(meter_, samples ? "sample" : "finish");
    session_.for_each(replies.size(), [&](std::size_t i) {
      if (replies[i].choose) replies[i].choose();
      replies[i].deliver();
    });
  }

  SharedWords keep(const Value& finished) override {
    Terms kept = engine_.keep(finished);
    kept.fraction = 0;
    return words(kept);
  }

  StoredShare store(const SharedWords& x) override { return session_.replicate(terms(x)); }
  ResultShare deliver(const Value& finished) override { return engine_.deliver(finished); }
  ResultShare deliver(const SharedWords& x, int bits) override { return engine_.deliver(terms(x), bits); }

  void together(const Tasks& tasks) override { session_.together(tasks); }
  void in_bulk(const std::function<void()>& body) override { session_.in_bulk(body); }

 private:
  static SharedWords words(Terms x) { return SharedWords::of(std::move(x)); }
  static Terms terms(const SharedWords& x) { return x.as<Terms>(); }

  std::shared_ptr<Device> queue_;
  Meter* meter_ = nullptr;
  std::unique_ptr<Device> host_;
  std::optional<Session> own_;
  Session& session_;
  const Local local_ = session_.local();
  MaskedEngine engine_;
  std::optional<PagePool> pool_;
};

std::unique_ptr<BackendRun> MaskedModel::open(RunSetup setup) const {
  return std::make_unique<MaskedRun>(*this, std::move(setup));
}

class MaskedBackend final : public Backend {
 public:
  using Backend::Backend;

  /// Both components of a table are kept. Tables and matrices have only the bytes of their rings.
  [[nodiscard]] std::size_t weight_bytes(const NumberPlan& plan, const Readers& readers,
                                         const std::string& name, WeightUse use) const override {
    const std::string layer = name.substr(0, name.rfind('.'));
    if (use == WeightUse::table) return 2 * divide_up(plan.tensor(layer).bits + 1, 8);
    return use == WeightUse::matrix ? divide_up(layer_ring(plan, readers, layer) + 1, 8) : sizeof(Word);
  }

  [[nodiscard]] std::unique_ptr<LoadedModel> load(NumberPlan plan) const override {
    return std::make_unique<MaskedModel>(std::move(plan));
  }

  [[nodiscard]] const Preprocessor* preprocessor() const override { return &dealing_ahead(); }
};

}  // namespace

std::unique_ptr<const Backend> make_backend(const ProtocolTraits& traits) {
  return std::make_unique<MaskedBackend>(traits);
}

std::unique_ptr<BackendRun> open_run(const LoadedModel& model, Session& session) {
  return std::make_unique<MaskedRun>(dynamic_cast<const MaskedModel&>(model), session);
}

}  // namespace tercet::masked
