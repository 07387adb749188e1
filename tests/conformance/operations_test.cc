// Every operation of every secure engine: its result against the cleartext engines, and its bytes and rounds.

#include <gmock/gmock.h>

#include "models/graph/forward.h"
#include "protocols/clear/clear_engine.h"
#include "protocols/meter/wrapped_engine.h"
#include "runtime/encode/requests.h"
#include "runtime/generate/sequence_batch.h"
#include "tests/models/exact/awkward_models.h"
#include "tests/models/fixtures/shared_batch.h"
#include "tests/models/fixtures/tiny_models.h"
#include "tests/protocols/rig/watched.h"

namespace tercet::test {
namespace {

constexpr std::size_t kPrompt = 5;

/// An engine with its way in.
struct Side {
  Engine& engine;
  std::function<Inputs(const TokenBatch&)> input;
  SequenceCache& cache;  ///< For a prompt with no padding, and one more token.
};

/// Runs every task of an encoder on a padded batch, or two steps of a decoder.
void run_model(const ModelCard& card, const Side& side, const WrappedEngine::Wrapper& wrapper) {
  WrappedEngine engine(side.engine, wrapper);
  if (!card.decoder) {
    const TokenBatch batch = {3,
                              5,
                              {18, 0, 7, 7, 3, 1, 9, 9, 9, 9, 4, 17, 2, 0, 0},
                              {0, 0, 1, 1, 1, 1, 0, 0, 0, 0, 0, 1, 0, 0, 0},
                              {5, 1, 3}};
    for (const Task task : card.tasks) forward(engine, card, task, side.input(batch));
    return;
  }
  // The type ids carry the positions.
  for (const TokenBatch& step :
       {TokenBatch{1, 5, {18, 0, 7, 7, 3}, {0, 1, 2, 3, 4}, {5}}, {1, 1, {11}, {5}, {1}}}) {
    const Inputs inputs = side.input(step);
    const Stretch stretch = {&side.cache, static_cast<std::size_t>(step.type_ids[0]), step.ids.size()};
    const std::size_t last = stretch.count - 1;
    finish_logits(engine,
                  decode(engine, card, {inputs.ids, inputs.type_ids, {&stretch, 1}, {&last, 1}}).value());
  }
}

template <class Number>
std::vector<std::vector<float>> clear_results(const Model& model) {
  ThreadPool threads;
  ClearWeights<Number> weights = {model.weights, {model.card.plan, threads}};
  CleartextEngine engine(weights);
  ClearCache<Number> cache;
  std::vector<std::vector<float>> results;
  run_model(
      model.card, {engine, [&](const TokenBatch& batch) { return engine.input(batch); }, cache},
      [&](const char* /*operation*/, const std::string& name, const auto& call) {
        Value result = call();
        results.push_back(name.empty() ? std::vector<float>{} : engine.output(engine.finish(result, name)));
        return result;
      });
  return results;
}

/// One party's record of one call.
struct Call {
  std::string operation;
  std::string name;  ///< Empty if it only picks rows, which the next call then checks.
  Traffic before;
  Traffic after;
  ResultShare result;
};

/// A verification ends each call, and counts as part of it.
std::vector<Call> record_calls(const ModelCard& card, BackendRun& run, const Peers& peers) {
  const KvShape shape = card.decoder ? kv_shape(card) : KvShape{1, 1, 1, kPrompt + 1};
  const auto cache = run.new_cache(shape, kPrompt + 1, nullptr);
  run.extend(*cache, {.slots = kPrompt}, 0);
  const auto input = [&](const TokenBatch& batch) {
    return take_batch(run, public_batch(batch, peers.self()));
  };
  std::vector<Call> calls;
  run_model(card, {run.engine(), input, *cache},
            [&](const char* operation, const std::string& name, const auto& call) {
              run.verify();
              const Traffic before = peers.traffic();
              Value result = call();
              run.verify();
              calls.push_back({operation, name, before, peers.traffic()});
              if (!name.empty()) calls.back().result = run.deliver(run.engine().finish(result, name));
              return result;
            });
  return calls;
}

std::array<std::vector<Call>, kParties> run_shared(const Model& model, Protocol protocol) {
  const WeightLoader weights_of = fixed_weight_shares(model, protocol);
  std::array<std::vector<Call>, kParties> calls;
  run_watched(
      [&](Peers& peers, Device& device, Device& /*host*/) {
        const auto loaded = weights_of(peers.self(), device);
        const auto run = loaded->open({&peers, {std::shared_ptr<void>(), &device}, keys_of(peers.self())});
        calls.at(peers.self()) = record_calls(model.card, *run, peers);
        return std::vector<Word>{};
      },
      {});
  return calls;
}

using Costs = std::map<std::string, std::array<std::size_t, 2>>;

/// Bytes and rounds of all the calls of each operation in awkward_models(), in the order of kProtocols. Under
/// aby3 each call has proofs of its own here, which are most of its cost at these sizes. These are budgets,
/// set to what the engines cost: change one only on purpose. The primitives' own costs are formulas, and
/// tested as such.
Costs declared_costs(Protocol protocol) {
  const std::map<std::string, std::vector<Costs::mapped_type>> table = {
      {"activation", {{10443, 24}, {77386, 95}, {1887202, 199}, {101646, 103}}},
      {"add", {{309, 4}, {2189, 16}, {619325, 58}, {0, 0}}},
      {"attention", {{160857, 79}, {329186, 460}, {2376050, 555}, {462964, 502}}},
      {"embed", {{11337, 40}, {23904, 114}, {2388384, 245}, {64188, 112}}},
      {"finish", {{648, 7}, {5753, 33}, {853265, 90}, {11304, 40}}},
      {"linear", {{4770, 12}, {23844, 51}, {8872812, 670}, {46620, 51}}},
      {"mean", {{2856, 3}, {4258, 22}, {269890, 35}, {5698, 25}}},
      {"multiply", {{1016, 4}, {5418, 30}, {364506, 52}, {7848, 34}}},
      {"norm", {{349256, 88}, {397154, 779}, {5371874, 1069}, {453123, 856}}},
      {"padding", {{339, 1}, {1866, 9}, {174378, 20}, {5324, 11}}},
      {"rotate", {{0, 0}, {0, 0}, {0, 0}, {0, 0}}},
      {"scale", {{0, 0}, {6573, 7}, {1271349, 94}, {11004, 7}}},
      {"select", {{0, 0}, {0, 0}, {0, 0}, {0, 0}}},
  };
  Costs costs;
  for (const auto& [operation, each] : table) costs[operation] = each.at(static_cast<std::size_t>(protocol));
  return costs;
}

class Operations : public testing::TestWithParam<Protocol> {};

INSTANTIATE_TEST_SUITE_P(Each, Operations, testing::ValuesIn(kProtocols), testing::PrintToStringParamName());

TEST_P(Operations, EachIsNearFloatAndFixedAndCostsWhatIsDeclared) {
  Costs costs;
  for (const Model& model : awkward_models()) {
    const auto [first, second, third] = run_shared(model, GetParam());
    const std::array references = {clear_results<float>(model), clear_results<std::int64_t>(model)};
    ASSERT_EQ(first.size(), references[0].size());
    for (std::size_t i = 0; i < first.size(); ++i) {
      auto& [bytes, rounds] = costs[first[i].operation];
      for (const Call* call : {&first[i], &second.at(i), &third.at(i)})
        bytes += call->after.bytes - call->before.bytes;
      rounds += std::max({first[i].after.rounds, second[i].after.rounds, third[i].after.rounds}) -
                std::max({first[i].before.rounds, second[i].before.rounds, third[i].before.rounds});
      if (first[i].name.empty()) continue;
      const std::vector<float> result =
          reconstruct(compare_copies({first[i].result, second[i].result, third[i].result}, GetParam()));
      for (const auto& expected : references) {
        EXPECT_THAT(result,
                    testing::Pointwise(testing::FloatNear(traits_of(GetParam()).is_exact ? 0.005 : 0.02),
                                       expected.at(i)))
            << model.card.architecture << " " << first[i].name;
      }
    }
  }
  EXPECT_EQ(costs, declared_costs(GetParam()));
}

}  // namespace
}  // namespace tercet::test
