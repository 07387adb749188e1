#include <algorithm>
#include <utility>

#include "protocols/masked/backend.h"
#include "protocols/masked/dealings.h"
#include "protocols/masked/masked_engine.h"
#include "protocols/meter/meter.h"

namespace tercet::masked {
namespace {

MaskedEngine& engine_of(BackendRun& run) {
  return dynamic_cast<MaskedEngine&>(run.engine());
}

/// For an evaluator whose helper has run already.
class Replay final : public RelayChannel {
 public:
  Replay(Peers& peers, Dealings& dealings) : RelayChannel(peers), dealings_(dealings) {}

  std::uint32_t receive(int from, std::span<std::byte> message) override {
    if (from != kHelper) return RelayChannel::receive(from, message);
    dealings_.take(message, threads_);
    return 0;
  }

 private:
  Dealings& dealings_;
  ThreadPool threads_;
};

class Dealt final : public Preprocessed {
 public:
  Dealt(const LoadedModel& model, RunSetup setup, const FutureRequest& request, const BlockSource& blocks) {
    if (setup.peers->self() != kHelper) {
      keys_ = setup.keys;
      dealings_.emplace(*setup.peers, blocks);
      return;
    }
    blocks_.resize(divide_up(request.outputs * sizeof(Word), kDealingBlockBytes));
    std::ranges::generate(blocks_, blocks);
    Dealer dealer(*setup.peers);
    Peers alone(kHelper, dealer);
    setup.peers = &alone;
    const std::unique_ptr<BackendRun> run = model.open(std::move(setup));
    MaskedEngine& engine = engine_of(*run);
    result_ = request.compute(
        *run, [&] { return engine.resume(engine.hold_nothing(request.ids, request.tables)); }, nullptr);
    dealer.finish();
  }

  ResultShare finish(const LoadedModel& model, RunSetup setup, const FutureRequest& request,
                     const BatchShare& batch) override {
    HeldInputs inputs;
    {
      const Meter::Operation operation(setup.meter, "embed");
      const std::unique_ptr<BackendRun> lookups = model.open(setup);
      lookups->in_bulk([&] { inputs = engine_of(*lookups).hold(batch, request.tables); });
    }
    if (!keys_ || !dealings_) return std::move(result_);

    Replay replay(*setup.peers, *dealings_);
    Peers evaluators(setup.peers->self(), replay);
    const std::unique_ptr<BackendRun> run =
        model.open({&evaluators, setup.queue, std::exchange(keys_, {}), setup.link, setup.meter});
    ResultShare result = request.compute(
        *run, [&] { return engine_of(*run).resume(std::move(inputs)); }, setup.meter);
    ensure(dealings_->empty(), "a request left some of its dealings unused");
    return result;
  }

 private:
  // An evaluator's.
  std::optional<PairKeys> keys_;
  std::optional<Dealings> dealings_;

  // The helper's. The blocks only stand for the result's size.
  ResultShare result_;
  std::vector<std::shared_ptr<std::byte>> blocks_;
};

struct DealingAhead final : Preprocessor {
  [[nodiscard]] std::unique_ptr<Preprocessed> prepare(const LoadedModel& model, RunSetup setup,
                                                      const FutureRequest& request,
                                                      const BlockSource& blocks) const override {
    return std::make_unique<Dealt>(model, std::move(setup), request, blocks);
  }
};

}  // namespace

const Preprocessor& dealing_ahead() {
  static const DealingAhead kPreprocessor;
  return kPreprocessor;
}

}  // namespace tercet::masked
