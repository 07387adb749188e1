#include "runtime/collect/noised.h"

#include <gmock/gmock.h>

#include <numeric>

#include "privacy/masked/curator.h"
#include "privacy/release.h"
#include "protocols/clear/clear_engine.h"
#include "protocols/masked/conversions.h"
#include "runtime/collect/statistics.h"
#include "runtime/encode/clear_model.h"
#include "tests/models/fixtures/shared_trio.h"
#include "tests/models/fixtures/tiny_models.h"
#include "tests/protocols/rig/exact_rig.h"
#include "tests/support/errors.h"
#include "tests/support/paths.h"

namespace tercet::test {
namespace {

using privacy::Answer;
using privacy::Query;
using privacy::Statistic;
using testing::DoubleNear;
using testing::Pointwise;

constexpr privacy::Promise kNearlyExact = {1e6, 1e-5};

class Noised : public testing::Test {
 protected:
  std::array<ResultShare, kParties> release(const std::function<privacy::Computation(int party)>& prepare) {
    std::array<ResultShare, kParties> shares;
    traffic = run_three_parties([&](Peers& peers) {
      shares.at(peers.self()) =
          privacy::release(peers, {.prepare = [&] { return privacy::Prepared{prepare(peers.self())}; }})
              .share;
    });
    return compare_copies(shares, trio->party(0).protocol());
  }

  Answer request(Task task, const TokenBatch& batch, const Query& query) {
    const auto inputs = share_batch(batch);
    const auto shares =
        release([&](int party) { return trio->party(party).noised(task, inputs.at(party), query); });
    return plan_release(card, task, batch.tokens, query).read(shares, batch.records);
  }

  void contribute(const RecordLayout& kept) {
    layout = kept;
    const auto inputs = share_batch(tiny.batch);
    run_three_parties([&](Peers& peers) {
      stored.at(peers.self()) =
          trio->party(peers.self()).contribute(peers, "test", layout, inputs.at(peers.self()));
    });
  }

  /// Of a collection that has each contributed record `copies` times.
  Answer statistic(const Query& query, std::size_t copies = 1) {
    const std::size_t records = copies * tiny.batch.records;
    const std::size_t width = record_words(card, layout);
    const auto text =
        query.query_ids.empty() ? std::array<BatchShare, 3>() : share_batch(one_record(query.query_ids));
    const auto shares = release([&](int party) {
      const auto read = [&, party](std::size_t first, std::size_t count) {
        RecordShares words;
        for (std::size_t i = first * width; i < (first + count) * width; ++i) {
          for (const int side : {0, 1})
            words.at(side).push_back(stored.at(party).at(side)[i % stored[0][0].size()]);
        }
        return words;
      };
      return summarise({card, layout, records, read}, query, *device,
                       {{trio, &trio->party(party)}, text.at(party)}, trio->party(party).protocol());
    });
    return plan_release(card, layout, query).read(shares, records);
  }

  [[nodiscard]] std::vector<double> weighted_mean(const std::vector<double>& weights) const {
    std::vector<double> mean(card.config.width);
    for (std::size_t i = 0; i < tiny.embeddings.size(); ++i)
      mean[i % mean.size()] +=
          tiny.embeddings[i] * weights[i / mean.size()] / std::reduce(weights.begin(), weights.end());
    return mean;
  }

  [[nodiscard]] std::vector<double> labels() const {
    std::vector<double> tops;
    const auto width = static_cast<std::ptrdiff_t>(card.labels.size());
    for (auto row = tiny.logits.begin(); row != tiny.logits.end(); row += width)
      tops.push_back(static_cast<double>(std::max_element(row, row + width) - row));
    return tops;
  }

  TinyModel tiny = load_tiny("bert-classifier");
  const ModelCard& card = tiny.model->card;
  const std::unique_ptr<Device> device = make_cpu_device();
  std::shared_ptr<SharedTrio> trio = std::make_shared<SharedTrio>(*tiny.model);
  RecordLayout layout;
  std::array<RecordShares, kParties> stored;
  Traffic traffic;
};

class NoisedUnder : public Noised, public testing::WithParamInterface<Protocol> {
 protected:
  NoisedUnder() {
    use(GetParam());
    if (!is_brief()) return;
    // Two records, which are padded to the longer.
    TokenBatch& batch = tiny.batch;
    const int tokens = std::max(batch.lengths[0], batch.lengths[1]);
    for (std::vector<std::int32_t>* rows : {&batch.ids, &batch.type_ids}) {
      rows->erase(rows->begin() + tokens, rows->begin() + batch.tokens);
      rows->resize(std::size_t{2} * tokens);
    }
    batch = {2, tokens, batch.ids, batch.type_ids, {batch.lengths[0], batch.lengths[1]}};
    tiny.logits.resize(2 * card.labels.size());
    tiny.embeddings.resize(std::size_t{2} * card.config.width);
  }

  static bool is_brief() { return GetParam() != Protocol::masked && !full_run(); }
  void use(Protocol protocol) { trio = std::make_shared<SharedTrio>(*tiny.model, protocol); }
};

INSTANTIATE_TEST_SUITE_P(Each, NoisedUnder, testing::ValuesIn(kProtocols), testing::PrintToStringParamName());

TEST_P(NoisedUnder, WithLittleNoiseARequestGivesTheModelsResults) {
  for (const auto& [task, expected] :
       {std::pair{Task::classify, tiny.logits}, {Task::embed, tiny.embeddings}}) {
    const Answer answer = request(task, tiny.batch, {Statistic::vector, kNearlyExact, {{20}}});
    EXPECT_THAT(answer.values, Pointwise(DoubleNear(6 * answer.noise_std), expected));
    EXPECT_LT(answer.noise_std, 0.05);
  }
  EXPECT_EQ(request(Task::classify, tiny.batch, {Statistic::label, kNearlyExact}).values, labels());
}

TEST_P(NoisedUnder, ACutLeavesNothingOfTheMaskBeyondIt) {
  ThreadPool threads;
  ClearWeights<float> weights = {tiny.model->weights, {card.plan, threads}};
  CleartextEngine engine(weights);
  // The noise that is left averages out over many copies of one record.
  const int count = GetParam() == Protocol::aby3 && is_brief() ? 16 : 64;
  const double tolerance = 0.64 / std::sqrt(count);
  const TokenBatch padded = {1, 4, {2, 7, 3, 9}, {0, 0, 0, 0}, {2}};
  TokenBatch copies = {count, 4, {}, std::vector(4 * count, 0), std::vector(count, 2)};
  for (int i = 0; i < count; ++i) copies.ids.insert(copies.ids.end(), padded.ids.begin(), padded.ids.end());
  const auto clear = [&](Task task, const Cut* cut) {
    return engine.output(forward(engine, card, task, engine.input(padded), cut));
  };
  for (const Task task : {Task::classify, Task::embed}) {
    for (int layer = 0; layer < card.config.layers; ++layer) {
      if (is_brief() && (task == Task::classify || layer > 0)) continue;
      const Cut cut = {layer, [](const Value& state) { return state; },
                       engine.input(one_record(padded.ids)).present};
      const Answer answer =
          request(task, copies, {.statistic = Statistic::state, .promise = kNearlyExact, .layer = layer});
      std::vector<double> mean(answer.values.size() / count);
      for (std::size_t i = 0; i < answer.values.size(); ++i)
        mean[i % mean.size()] += answer.values[i] / count;
      EXPECT_THAT(mean, Pointwise(DoubleNear(tolerance), clear(task, &cut))) << layer;
      if (layer == 0) {
        EXPECT_THAT(mean, testing::Not(Pointwise(DoubleNear(0.08), clear(task, nullptr))));
      }
    }
  }
}

TEST_F(Noised, UnderMuchNoiseACutsResultsDoNotShowTheInput) {
  // Two texts of very different lengths, many times each. Their mean results must be alike.
  constexpr int kEach = 100;
  TokenBatch batch = {2 * kEach, 8, std::vector(2 * kEach * 8, 5), std::vector(2 * kEach * 8, 0),
                      std::vector(kEach, 1)};
  batch.lengths.resize(2 * kEach, 8);
  std::fill(batch.ids.begin() + kEach * 8, batch.ids.end(), 9);
  const auto gap = [&](double epsilon) {
    const Answer answer = request(Task::embed, batch, {Statistic::state, {epsilon, 1e-5}});
    const std::size_t half = answer.values.size() / 2;
    double largest = 0;
    for (int column = 0; column < card.config.width; ++column) {
      double sum = 0;
      double squares = 0;
      for (std::size_t i = column; i < half; i += card.config.width) {
        sum += answer.values[i] - answer.values[half + i];
        squares += std::pow(answer.values[i] - answer.values[half + i], 2);
      }
      largest = std::max(largest, std::abs(sum) / std::sqrt(squares));
    }
    return largest;
  };
  EXPECT_LT(gap(0.1), 5);
  EXPECT_GT(gap(1e6), 9);
}

TEST_F(Noised, ACutGivesTheSameWithPublicWeights) {
  const TokenBatch batch = {64, 2, std::vector(128, 5), std::vector(128, 0), std::vector(64, 2)};
  const auto mean = [&] {
    const std::vector<double> logits =
        request(Task::classify, batch, {Statistic::state, kNearlyExact}).values;
    std::vector<double> sums(logits.size() / batch.records);
    for (std::size_t i = 0; i < logits.size(); ++i) sums[i % sums.size()] += logits[i] / batch.records;
    return sums;
  };
  const std::vector<double> expected = mean();
  prove_plan(*tiny.model, WeightKind::published);
  trio = std::make_shared<SharedTrio>(*tiny.model);
  EXPECT_THAT(mean(), Pointwise(DoubleNear(0.1), expected));
}

TEST_F(Noised, ACutCostsWhatItDeclaresAndIsChargedOnceARecord) {
  const TokenBatch batch = {8, 8, std::vector(64, 5), std::vector(64, 0), std::vector(8, 3)};
  const Query query = {Statistic::state, {1, 1e-5}};
  trio->run(Task::embed, batch);
  request(Task::embed, batch, query);
  const privacy::ReleasePlan plan = plan_release(card, Task::embed, 8, query);
  // The state is first brought from the ring of its readers into the full one.
  const Cost widening = masked::lift_cost(masked::narrow_ring(plan.source().format), masked::kFullRing) +
                        masked::pair_refresh_cost(masked::kFullRing);
  const Cost cost = (widening * plan.outputs() + privacy::cut_cost(plan)) * 8;
  // Each party greets the others with three hashes, and confirms the answer with one.
  EXPECT_EQ(traffic.bytes - trio->traffic.bytes, (cost.online_bits + cost.offline_bits) / 8 + 6 * 4 * 32);
  EXPECT_EQ(traffic.rounds - trio->traffic.rounds, cost.rounds + 2);
  EXPECT_EQ(trio->party(0).noised(Task::embed, share_batch(batch)[0], query).charge, plan.charge() * 8);
}

TEST_P(NoisedUnder, StoredRecordsGiveEachStatistic) {
  const TokenBatch& batch = tiny.batch;
  contribute({batch.tokens, true, true, true});
  const std::size_t copies = is_brief() ? 20 : 400;  // The second is more than are read at once.
  std::vector<double> counts(card.labels.size());
  for (const double label : labels())
    counts.at(static_cast<std::size_t>(label)) += static_cast<double>(copies);
  EXPECT_THAT(statistic({Statistic::labels, kNearlyExact}, copies).values,
              Pointwise(DoubleNear(0.02), counts));

  std::vector<double> weights(batch.records, 1);
  EXPECT_THAT(statistic({Statistic::mean, kNearlyExact, {{20}}}, copies).values,
              Pointwise(DoubleNear(0.02), weighted_mean(weights)));

  counts.assign(card.config.vocabulary, 0);
  for (int record = 0; record < batch.records; ++record) {
    for (int token = 0; token < batch.lengths[record]; ++token)
      ++counts.at(batch.ids[record * batch.tokens + token]);
  }
  EXPECT_THAT(
      statistic({.statistic = Statistic::terms, .promise = kNearlyExact, .term_cap = 99, .term_repeats = 99})
          .values,
      Pointwise(DoubleNear(0.49), counts));

  const std::vector<std::int32_t> ids = {2, 7, 8, 3};
  const std::vector<float> query =
      ClearModel(tiny.model, ClearEngine::floating).run(Task::embed, one_record(ids));
  for (int record = 0; record < batch.records; ++record) {
    const float* row = &tiny.embeddings[record * query.size()];
    const auto dot = [&](const float* a, const float* b) {
      return std::inner_product(a, a + query.size(), b, 0.0);
    };
    weights[record] =
        std::exp(dot(row, query.data()) / std::sqrt(dot(row, row) * dot(query.data(), query.data())) - 1);
  }
  const Answer attended = statistic({Statistic::attention, kNearlyExact, {{20}}, 0, 0, 0, ids, 1, 1}, 20);
  EXPECT_NEAR(attended.weight / 20, std::reduce(weights.begin(), weights.end()), 0.02);
  EXPECT_THAT(attended.values, Pointwise(DoubleNear(0.03), weighted_mean(weights)));
}

TEST_P(NoisedUnder, StoredRecordsServeEveryOtherProtocol) {
  contribute({tiny.batch.tokens, true, true, true});
  std::vector<double> counts(card.labels.size());
  for (const double label : labels()) ++counts.at(static_cast<std::size_t>(label));
  const int tokens = std::reduce(tiny.batch.lengths.begin(), tiny.batch.lengths.end());
  for (const Protocol other : kProtocols) {
    if (other == GetParam()) continue;
    SCOPED_TRACE(protocol_name(other));
    use(other);
    EXPECT_THAT(statistic({Statistic::labels, kNearlyExact}).values, Pointwise(DoubleNear(0.02), counts));
    EXPECT_THAT(statistic({Statistic::mean, kNearlyExact, {{20}}}, 20).values,
                Pointwise(DoubleNear(0.03), weighted_mean(std::vector<double>(tiny.batch.records, 1))));
    const std::vector<double> terms =
        statistic(
            {.statistic = Statistic::terms, .promise = kNearlyExact, .term_cap = 99, .term_repeats = 99})
            .values;
    EXPECT_EQ(std::transform_reduce(terms.begin(), terms.end(), 0.0, std::plus(),
                                    [](double term) { return std::round(term); }),
              tokens);
  }
}

TEST_F(Noised, ACollectionKeepsOnlyWhatItsLayoutNames) {
  contribute({.tokens = tiny.batch.tokens, .labels = true});
  EXPECT_EQ(stored[0][0].size(), tiny.logits.size());
  const std::vector<double> counts = statistic({Statistic::labels, kNearlyExact}).values;
  EXPECT_NEAR(std::reduce(counts.begin(), counts.end()), tiny.batch.records, 0.03);
  for (const Statistic other : {Statistic::mean, Statistic::terms, Statistic::attention})
    EXPECT_THAT(
        [&] {
          statistic({other, kNearlyExact, {{1}}});
        },
        fails_with(ErrorKind::bad_input, "does not keep"));
  for (const Statistic each : {Statistic::vector, Statistic::label, Statistic::state})
    EXPECT_THAT(
        [&] {
          statistic({each, kNearlyExact, {{1}}});
        },
        fails_with(ErrorKind::bad_input, "nothing of one record"));
  EXPECT_THAT([&] { contribute({.tokens = 2, .terms = true}); },
              fails_with(ErrorKind::bad_input, "padded to 2 tokens"));
}

}  // namespace
}  // namespace tercet::test
