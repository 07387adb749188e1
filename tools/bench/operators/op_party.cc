#include "tools/bench/operators/op_party.h"

#include "core/fixed_point.h"
#include "models/tensors.h"
#include "protocols/exact/maths/sampling.h"
#include "protocols/masked/masked_engine.h"
#include "runtime/encode/exact_model.h"
#include "runtime/generate/sequence.h"

namespace tercet {
namespace {

class MaskedParty final : public OpParty {
 public:
  MaskedParty(Peers& peers, Device& device, LinkKind link, const ModelCard& card,
              std::vector<TensorShare> shares)
      : session_(peers, device, agree_on_keys(peers, {}), link), engine_(session_, weights_, card.plan) {
    auto share = shares.begin();
    for (const TensorInfo& tensor : list_tensors(card))
      weights_.add(peers.self(), device, card.plan, std::exchange(*share++, {}), tensor.use);
  }

  Engine& engine() override { return engine_; }
  Inputs input(const BatchShare& batch) override { return engine_.input(batch); }
  ResultShare deliver(const Value& finished) override { return engine_.deliver(finished); }
  void run(const std::function<void()>& work) override { session_.in_bulk(work); }

  ResultShare choose(const Value& logits, const Sampling& sampling) override {
    const masked::Masked tokens =
        engine_.sample(logits, sampling, session_.random_terms(logits.shape().rows()));
    return engine_.deliver(tokens, tokens.ring);
  }

 private:
  masked::Session session_;
  masked::SharedWeights weights_;
  masked::MaskedEngine engine_;
};

class ExactParty final : public OpParty {
 public:
  ExactParty(Protocol protocol, Peers& peers, Device& device, const ModelCard& card,
             std::vector<TensorShare> shares)
      : model_(card),
        scheme_(exact::make_scheme(protocol, peers, device, agree_on_keys(peers, {}), model_.programs)),
        engine_(*scheme_, model_.weights, card.plan) {
    auto share = shares.begin();
    for (const auto& [name, rows, columns, use] : list_tensors(card)) {
      auto components =
          expand(device, std::exchange(*share++, {}).share, rows * columns, weight_modulus(protocol));
      model_.weights.add(
          device, name,
          {exact::weight_share(protocol, peers.self(), device, std::move(components)), rows, columns}, use);
    }
  }

  Engine& engine() override { return engine_; }
  ResultShare deliver(const Value& finished) override { return engine_.deliver(finished); }

  Inputs input(const BatchShare& batch) override {
    return engine_.input(take_input(*scheme_, batch.share, batch.words()), batch.records, batch.tokens);
  }

  void run(const std::function<void()>& work) override {
    work();
    scheme_->verify();
  }

  /// The draws are public here, which changes no cost.
  ResultShare choose(const Value& logits, const Sampling& sampling) override {
    const std::size_t rows = logits.shape().rows();
    const std::vector<std::uint32_t> draws = make_draws(0, static_cast<int>(rows));
    const exact::Number tokens =
        exact::sample(*scheme_, exact::ExactEngine::content(logits), sampling,
                      scheme_->ring().known(exact::Integers(draws.begin(), draws.end())));
    return scheme_->deliver(tokens, index_bits(logits.shape().size() / rows), 0);
  }

 private:
  ExactModel model_;
  std::unique_ptr<exact::Scheme> scheme_;
  exact::ExactEngine engine_;
};

}  // namespace

std::unique_ptr<OpParty> make_op_party(Protocol protocol, Peers& peers, Device& device, LinkKind link,
                                       const ModelCard& card, std::vector<TensorShare> shares) {
  if (protocol == Protocol::masked)
    return std::make_unique<MaskedParty>(peers, device, link, card, std::move(shares));
  return std::make_unique<ExactParty>(protocol, peers, device, card, std::move(shares));
}

}  // namespace tercet
