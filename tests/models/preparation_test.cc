#include "runtime/prepare/preparation.h"

#include <gmock/gmock.h>

#include "protocols/masked/dealings.h"
#include "protocols/masked/inputs.h"
#include "tests/models/fixtures/shared_trio.h"
#include "tests/models/fixtures/tiny_models.h"
#include "tests/support/errors.h"

namespace tercet::test {
namespace {

using Preparations = std::array<std::unique_ptr<Preparation>, kParties>;

std::shared_ptr<std::byte> new_block() {
  const std::shared_ptr<std::byte[]> block(new std::byte[kDealingBlockBytes]);
  return {block, block.get()};
}

auto figures(const Traffic& traffic) {
  return std::tuple(traffic.bytes, traffic.online_bytes, traffic.rounds);
}

class Prepared : public testing::TestWithParam<std::string> {
 protected:
  Preparations prepare(const SharedTrio& models, const RequestShape& shape, char id = 'a') {
    Preparations made;
    ahead = run_three_parties([&](Peers& peers) {
      made.at(peers.self()) = std::make_unique<Preparation>(
          models.party(peers.self()), peers, std::string(Preparation::kIdBytes, id), shape, new_block);
    });
    return made;
  }

  Preparations prepare(Task task, char id = 'a') {
    return prepare(trio, {task, tiny.batch.records, tiny.batch.tokens}, id);
  }

  /// Each party gives up its preparation, whichever was asked for.
  void expect_right_answer(Task task, Preparations held, bool prepared) {
    const auto batch = share_batch(tiny.batch);
    std::array<Preparation::Outcome, kParties> outcomes;
    sent = run_three_parties([&](Peers& peers) {
      const int party = peers.self();
      outcomes.at(party) = Preparation::serve(trio.party(party), peers, "test", task, batch.at(party),
                                              [&](std::string_view) { return std::move(held.at(party)); });
    });
    reported = {};
    for (const auto& [share, traffic, from_pool] : outcomes) {
      EXPECT_EQ(from_pool, prepared);
      reported = {reported.bytes + traffic.bytes, reported.online_bytes + traffic.online_bytes,
                  std::max(reported.rounds, traffic.rounds)};
    }
    EXPECT_THAT(
        reconstruct({outcomes[0].share, outcomes[1].share, outcomes[2].share}),
        testing::Pointwise(testing::FloatNear(0.02), task == Task::embed ? tiny.embeddings : tiny.logits));
  }

  TinyModel tiny = load_tiny(GetParam());
  SharedTrio trio{*tiny.model};
  Traffic ahead;     ///< What the last preparation sent,
  Traffic sent;      ///< what the last request sent,
  Traffic reported;  ///< and what the parties said of it.
};

class PreparedArchitecture : public Prepared {};

INSTANTIATE_TEST_SUITE_P(Tiny, Prepared, testing::Values("bert-classifier"));
INSTANTIATE_TEST_SUITE_P(Tiny, PreparedArchitecture,
                         testing::Values("bert-classifier", "bert-tagger", "distilbert-classifier",
                                         "roberta-classifier", "mpnet-classifier"));

TEST_P(PreparedArchitecture, MatchesTransformers) {
  for (const Task task : {tiny.head, Task::embed}) expect_right_answer(task, prepare(task), true);
}

TEST_P(Prepared, CostsWhatItDeclares) {
  // Eight records make every message whole bytes.
  const TokenBatch batch = {8, 4, std::vector(32, 5), std::vector(32, 0), std::vector(8, 4)};
  tiny.batch = batch;
  tiny.logits = trio.run(Task::classify, batch);
  expect_right_answer(Task::classify, prepare(Task::classify), true);
  EXPECT_EQ(figures(reported), std::tuple(ahead.bytes + sent.bytes, sent.bytes, sent.rounds));

  const ModelCard& card = tiny.model->card;
  std::size_t lookups_dealt = 0;
  std::size_t hand_overs = 0;
  for (const auto& [name, rows] : {std::pair{"embeddings.words", card.config.vocabulary},
                                   {"embeddings.types", card.config.token_types}}) {
    const int ring = card.plan.tensor(name).bits + 1;
    lookups_dealt += (masked::look_up_rows_cost(rows, card.config.width, ring) * 32).offline_bits / 8;
    const Cost hand_over = masked::hand_over_cost(ring) * 32 * card.config.width;
    hand_overs += (hand_over.online_bits + hand_over.offline_bits) / 8;
  }
  constexpr std::size_t kOffersAndAnswers = 2 * kHandshakeBytes + 6;
  EXPECT_EQ(sent.bytes, trio.traffic.online_bytes + lookups_dealt + hand_overs + kOffersAndAnswers);

  // Ahead go a handshake, the other dealings, and the size of each evaluator's one block.
  const std::size_t dealt = trio.traffic.bytes - trio.traffic.online_bytes - lookups_dealt;
  ASSERT_LT(dealt, kDealingBlockBytes);
  EXPECT_EQ(ahead.bytes, 6 * kHandshakeBytes + dealt + 2 * sizeof(Word));

  // The answers take a round and the hand-over two, but nobody waits for the first dealing after it.
  EXPECT_EQ(sent.rounds, trio.traffic.rounds + 2);
}

TEST_P(Prepared, ARequestThatPartyZeroOffersNothingSendsWhatAnyOtherDoes) {
  Preparations held = prepare(Task::embed);
  held[0].reset();
  expect_right_answer(Task::embed, std::move(held), false);
  trio.run(Task::embed, tiny.batch);
  EXPECT_EQ(figures(sent), figures(trio.traffic));
  EXPECT_EQ(figures(reported), figures(sent));
}

TEST_P(Prepared, AllRunUnpreparedUnlessEachHoldsThatOneForThatRequest) {
  for (const int party : {1, 2}) {
    Preparations held = prepare(Task::embed);
    held.at(party).reset();
    expect_right_answer(Task::embed, std::move(held), false);

    held = prepare(Task::embed);
    held.at(party) = std::move(prepare(Task::embed, 'b').at(party));
    expect_right_answer(Task::embed, std::move(held), false);
  }
  const int records = tiny.batch.records;
  const int tokens = tiny.batch.tokens;
  expect_right_answer(Task::embed, prepare(Task::classify), false);
  expect_right_answer(Task::embed, prepare(trio, {Task::embed, records, tokens - 1}), false);
  expect_right_answer(Task::embed, prepare(SharedTrio(*tiny.model), {Task::embed, records, tokens}), false);
}

TEST_P(Prepared, PartiesMustAgreeOnTheShapeAndTheId) {
  for (const bool same_id : {false, true}) {
    const auto disagree = [&](Peers& peers) {
      const bool odd = peers.self() == 2;
      const Preparation made(trio.party(peers.self()), peers,
                             std::string(Preparation::kIdBytes, odd && !same_id ? 'b' : 'a'),
                             {Task::embed, 1, odd && same_id ? 5 : 4}, new_block);
    };
    EXPECT_THAT([&] { run_three_parties(disagree); }, fails_with(ErrorKind::cheating, "different requests"));
  }
}

TEST(Dealings, ComeBackInOrderAndOnlyOnceWhereverTheBlocksEnd) {
  for (const std::size_t size : {std::size_t{19}, kDealingBlockBytes, 2 * kDealingBlockBytes + 111}) {
    std::vector<std::byte> dealt(size);
    for (std::size_t i = 0; i < size; ++i) dealt[i] = static_cast<std::byte>(i % 251);
    run_three_parties([&](Peers& peers) {
      if (peers.self() == masked::kHelper) {
        masked::Dealer dealer(peers);
        dealer.send(1, SharedBytes::copy_of(std::span(dealt).first(7)), 0);
        dealer.send(1, SharedBytes::copy_of(std::span(dealt).subspan(7)), 0);
        return dealer.finish();
      }
      masked::Dealings dealings(peers, new_block);
      ThreadPool threads;
      std::vector<std::byte> taken(size);
      if (peers.self() == 1) {
        dealings.take(std::span(taken).first(7), threads);
        dealings.take(std::span(taken).subspan(7), threads);
        EXPECT_TRUE(taken == dealt);
      }
      EXPECT_TRUE(dealings.empty());
      EXPECT_THAT([&] { dealings.take(std::span(taken).first(1), threads); },
                  fails_with(ErrorKind::internal, "more dealings"));
    });
  }
}

}  // namespace
}  // namespace tercet::test
