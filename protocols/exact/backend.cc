#include "protocols/exact/backend.h"

#include "core/cpu_device.h"
#include "protocols/exact/engine.h"
#include "protocols/exact/maths/norm.h"
#include "protocols/exact/maths/ranking.h"
#include "protocols/exact/maths/sampling.h"
#include "protocols/meter/meter.h"

namespace tercet::exact {
namespace {

struct ExactModel final : LoadedModel {
  ExactModel(std::optional<Protocol> protocol, NumberPlan plan) : protocol(protocol), plan(std::move(plan)) {}

  void add(int party, Device& device, const TensorShare& tensor, WeightUse use) override {
    if (protocol && !host && !is_cpu(device)) host = make_cpu_device();
    if (!tensor.clear) return add_share(party, device, tensor, tensor.share, use);
    if (use != WeightUse::plain) {
      weights.known.try_emplace(tensor.name, device, tensor, use);
      return;
    }
    if (tensor.rows == 1) weights.numbers[tensor.name].assign(tensor.clear->begin(), tensor.clear->end());
    add_share(party, device, tensor,
              share_of_public(*tensor.clear, party, protocol ? weight_modulus(*protocol) : Modulus::ring),
              use);
  }

  void add_share(int party, Device& device, const TensorShare& tensor, const ReplicatedShare& share,
                 WeightUse use) {
    const std::size_t size = element_count({tensor.rows, tensor.columns});
    const Number values = protocol ? weight_share(*protocol, party, device,
                                                  expand(device, share, size, weight_modulus(*protocol)))
                                   : Number{{{device.upload_words(share[0].words)}}};
    weights.add(device, tensor.name, {values, tensor.rows, tensor.columns}, use);
  }

  [[nodiscard]] std::unique_ptr<BackendRun> open(RunSetup setup) const override;

  std::optional<Protocol> protocol;
  NumberPlan plan;
  SharedWeights weights;
  mutable Programs programs;
  std::unique_ptr<Device> host;  ///< For small steps, where the weights are on a GPU.
};

/// Its words are numbers of the scheme's ring(). A sequence's cache is one block a layer.
class ExactRun final : public BackendRun, private Ranker {
 public:
  ExactRun(const ExactModel& model, Scheme& scheme)
      : scheme_(scheme), engine_(scheme, model.weights, model.plan) {}

  ExactRun(const ExactModel& model, RunSetup setup)
      : queue_(std::move(setup.queue)),
        meter_(setup.meter),
        host_(model.host ? Meter::watch(meter_, model.host->fork()) : queue_),
        own_(model.protocol ? make_scheme(*model.protocol, *setup.peers, *queue_, *host_, setup.keys.value(),
                                          model.programs)
                            : make_clear_scheme(*queue_, model.programs)),
        scheme_(*own_),
        engine_(scheme_, model.weights, model.plan) {}

  Engine& engine() override { return engine_; }
  Ranker* ranker() override { return this; }

  SharedWords input(const ReplicatedShare& share, std::size_t size) override {
    return words(scheme_.input({expand(share[0], size), expand(share[1], size)}));
  }

  SharedWords stored(const StoredShare& share) override {
    return words({scheme_.input(share).parts, kRecordRing});
  }

  SharedWords known(std::span<const std::int64_t> numbers) override { return words(ring_.known(numbers)); }

  Inputs batch(const SharedWords& x, std::size_t records, std::size_t tokens) override {
    return engine_.input(number(x), records, tokens);
  }

  Value ids(const SharedWords& x) override { return ExactEngine::ids(number(x)); }
  Value all_present(const Shape& shape) override { return engine_.all_present(shape); }

  SharedWords slice(const SharedWords& x, std::size_t first, std::size_t count) override {
    return words(number(x).slice(first, count));
  }

  SharedWords gather(const SharedWords& x, Axes axes) override {
    return words(ring_.gather(number(x), axes));
  }
  SharedWords join(std::span<const SharedWords> parts) override {
    return words(ring_.join(SharedWords::all_as<Number>(parts)));
  }

  SharedWords add(const SharedWords& a, const SharedWords& b, Broadcast broadcast) override {
    return words(ring_.add(number(a), number(b), broadcast));
  }

  std::unique_ptr<SequenceCache> new_cache(const KvShape& shape, std::size_t slots,
                                           const SavedCache* saved) override {
    auto cache = std::make_unique<CachedSequence>(slots, shape.most_slots);
    if (saved != nullptr) cache->restore(scheme_.device(), dynamic_cast<const SavedSequence&>(*saved));
    return cache;
  }

  std::unique_ptr<SavedCache> save(const SequenceCache& cache, std::size_t slots) override {
    return std::make_unique<SavedSequence>(
        dynamic_cast<const CachedSequence&>(cache).save(scheme_.device(), slots));
  }

  SharedWords extend(SequenceCache& cache, const Extension& extension, int bits) override {
    auto& sequence = dynamic_cast<CachedSequence&>(cache);
    sequence.extend(ring_, extension);
    return bits == 0 ? SharedWords{} : words(sequence.next_position(ring_, bits));
  }

  void place(const SharedWords& positions, std::size_t slots) override {
    engine_.place(number(positions), slots);
  }
  [[nodiscard]] bool is_exact() const override { return true; }

  SharedWords sample(const Value& logits, const Sampling& sampling, const SharedWords& draws) override {
    return words(exact::sample(scheme_, ExactEngine::content(logits), sampling, number(draws)));
  }

  std::size_t sampling_bits(const Format& logits, std::size_t vocabulary, const Sampling& sampling) override {
    return exact::sampling_bits(logits, vocabulary, sampling);
  }

  /// A delivery verifies, which cannot be done beside other work.
  void reply(std::span<const Reply> replies, std::size_t logits) override {
    Strands choices;
    for (const Reply& each : replies) {
      if (each.choose) choices.push_back(each.choose);
    }
    {
      const Meter::Operation operation(meter_, choices.empty() ? "finish" : "sample");
      side_by_side(scheme_, logits, choices);
    }
    const Meter::Operation operation(meter_, "finish");
    for (const Reply& each : replies) each.deliver();
  }

  SharedWords keep(const Value& finished) override {
    return words(to_ring(scheme_, ExactEngine::content(finished), kRecordRing));
  }

  StoredShare store(const SharedWords& x) override { return scheme_.keep(number(x), kRecordRing); }
  ResultShare deliver(const Value& finished) override { return engine_.deliver(finished); }
  ResultShare deliver(const SharedWords& x, int bits) override { return scheme_.deliver(number(x), bits, 0); }

  void together(const Tasks& tasks) override { scheme_.together(tasks); }
  void agree(const std::function<std::string()>& story) override { scheme_.agree(story()); }
  void verify() override { scheme_.verify(); }

 private:
  static SharedWords words(Number x) { return SharedWords::of(std::move(x)); }
  static Number number(const SharedWords& x) { return x.as<Number>(); }

  SharedWords unit_rows(const SharedWords& rows, std::size_t width, Format format, Format unit) override {
    return words(norm(ring_, {number(rows), format}, width, {.epsilon = 0, .length = 1},
                      fit_norm(format, width, unit), kRecordRing));
  }

  SharedWords dots(const SharedWords& rows, const SharedWords& vector) override {
    return words(ring_.multiply(number(rows), number(vector),
                                {1, rows.size() / vector.size(), 1, vector.size()}, kRecordRing));
  }

  SharedWords best(const SharedWords& scores, int fraction, Format format, std::size_t count,
                   int place_bits) override {
    const Fixed unrounded = {number(scores), before_rounding(format, fraction)};
    const Ranked top =
        best_of(ring_, split_rounded(ring_, unrounded, format, 0, same_bits()).bits, scores.size(), count);
    Integers weights;
    for (std::size_t bit = 0; bit < top.places.planes(); ++bit) weights.push_back(std::int64_t{1} << bit);
    for (int bit = 0; bit < format.bits; ++bit) weights.push_back(std::int64_t{1} << (place_bits + bit));
    const Parts keys = exact::join(ring_.device(), std::array{top.places.parts, top.scores.parts});
    return words(ring_.compose({keys, top.scores.count}, weights, kRecordRing));
  }

  std::shared_ptr<Device> queue_;
  Meter* meter_ = nullptr;
  std::shared_ptr<Device> host_;
  std::unique_ptr<Scheme> own_;
  Scheme& scheme_;
  Scheme& ring_ = scheme_.ring();
  ExactEngine engine_;
};

std::unique_ptr<BackendRun> ExactModel::open(RunSetup setup) const {
  return std::make_unique<ExactRun>(*this, std::move(setup));
}

class ExactBackend final : public Backend {
 public:
  ExactBackend(std::optional<Protocol> protocol, const ProtocolTraits& traits)
      : Backend(traits), protocol_(protocol) {}

  void check_plan(const NumberPlan& plan) const override {
    const std::string name = traits().modulus == Modulus::mersenne ? too_wide_for_field(plan) : "";
    if (name.empty()) return;
    fail(ErrorKind::bad_input, "this model's ", name, " is too wide for the 61-bit field of ", traits().name,
         ". Use replicated, which gives the same results.");
  }

  [[nodiscard]] std::unique_ptr<LoadedModel> load(NumberPlan plan) const override {
    return std::make_unique<ExactModel>(protocol_, std::move(plan));
  }

 private:
  std::optional<Protocol> protocol_;
};

}  // namespace

std::unique_ptr<const Backend> make_backend(std::optional<Protocol> protocol, const ProtocolTraits& traits) {
  return std::make_unique<ExactBackend>(protocol, traits);
}

std::unique_ptr<BackendRun> open_run(const LoadedModel& model, Scheme& scheme) {
  return std::make_unique<ExactRun>(dynamic_cast<const ExactModel&>(model), scheme);
}

}  // namespace tercet::exact
