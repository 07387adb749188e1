// Caches that outlive their batch, and drafted steps, under every backend.

#include <gmock/gmock.h>

#include "tests/models/fixtures/shared_batch.h"
#include "tests/models/fixtures/tiny_decoders.h"

namespace tercet::test {
namespace {

using Ids = std::vector<std::int32_t>;
using Caches = std::array<std::optional<KeptCache>, kParties>;

Ids operator+(Ids a, const Ids& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

class Conversations : public testing::TestWithParam<std::tuple<Protocol, std::string>> {
 protected:
  struct Reply {
    std::array<bool, kParties> joined{};
    Ids tokens;
    std::vector<float> logits;
    Caches caches;
  };

  /// In a batch of its own, and so under new keys.
  Reply run(Prompt prompt, const Caches& caches = {}, const std::vector<DraftStep>& drafts = {}) {
    prompt.shape.is_kept = true;
    const SharedTurn turn(prompt, drafts);
    Reply reply;
    std::array<std::vector<ResultShare>, kParties> results;
    run_three_parties([&](Peers& peers) {
      const int party = peers.self();
      SharedDecoder decoder({std::shared_ptr<void>(), &trio.party(party)}, peers, "test", 100);
      const std::optional<KeptCache>& kept = caches.at(party);
      reply.joined.at(party) = decoder.join(0, turn.shares.at(party), {}, {}, kept ? &*kept : nullptr);
      if (!reply.joined.at(party)) return;
      results.at(party) = run_turn(decoder, 0, turn);
      reply.caches.at(party) = decoder.keep(0);
    });
    for (std::size_t i = 0; i < results[0].size(); ++i) {
      const std::array shares = compare_copies({results[0][i], results[1].at(i), results[2].at(i)}, protocol);
      if (prompt.shape.task == Task::score) {
        std::ranges::copy(reconstruct(shares), std::back_inserter(reply.logits));
      } else {
        reply.tokens = reply.tokens + reconstruct_tokens(tiny.model->card, shares, shares[0].words.size());
      }
    }
    return reply;
  }

  static Prompt after(const Reply& before, std::size_t keep, Prompt prompt) {
    prompt.shape.past_slots = static_cast<int>(before.caches[0].value().slots);
    prompt.keep = keep;
    return prompt;
  }

  void expect_last_logits(const std::vector<float>& found, const Ids& text, int rows) const {
    const bool is_exact = traits_of(protocol).is_exact;
    const std::vector<float> all =
        all_logits(ClearModel(tiny.model, is_exact ? ClearEngine::exact : ClearEngine::floating), text);
    const std::vector<float> expected(all.end() - std::ptrdiff_t{rows} * tiny.model->card.config.vocabulary,
                                      all.end());
    EXPECT_THAT(found, testing::Pointwise(testing::FloatNear(is_exact ? 0 : 0.05F), expected));
  }

  /// What follows the first `keep` tokens of the cache must have the logits that follow `text`.
  void expect_cache(const Reply& reply, std::size_t keep, const Ids& text) {
    const Ids probe = {21, 4};
    expect_last_logits(run(after(reply, keep, prompt_to_score(probe)), reply.caches).logits, text + probe, 2);
  }

  const Protocol protocol = std::get<0>(GetParam());
  const TinyDecoder tiny = load_tiny_decoder(std::get<1>(GetParam()));
  const SharedTrio trio{*tiny.model, protocol};
};

INSTANTIATE_TEST_SUITE_P(Each, Conversations,
                         testing::Combine(testing::ValuesIn(kProtocols), testing::Values("gpt2", "llama3")),
                         [](const auto& each) {
                           return concat(protocol_name(std::get<0>(each.param)), '_',
                                         std::get<1>(each.param));
                         });

TEST_P(Conversations, GoOnFromAnyPrefixWithTheLogitsOfTheWholeText) {
  const Reply first = run(padded(prompt_to_continue({5, 9, 7}, 3), 15));
  const Reply second = run(after(first, 4, padded(prompt_to_continue({8, 30}, 2), 5)), first.caches);
  const Ids text = {5, 9, 7, first.tokens.at(0), 8, 30, second.tokens.at(0)};
  expect_cache(second, text.size(), text);
  expect_cache(second, 2, {5, 9});
}

TEST_P(Conversations, AnyWordThatAClientSendsKeepsSomePrefix) {
  // Six slots, so `keep` is read modulo 8.
  const Reply first = run(padded(prompt_to_continue({5, 9, 7}, 1), 6));
  expect_cache(first, 0, {});
  expect_cache(first, ~std::size_t{0}, {5, 9, 7});
  expect_cache(first, (std::size_t{1} << 62) + 9, {5});
}

TEST_P(Conversations, JoinOnlyIfAllThreeHaveTheCacheOfOneRun) {
  Reply first = run(prompt_to_continue({5}, 1));
  Reply again = run(prompt_to_continue({5}, 1));
  const Prompt next = after(first, 1, prompt_to_continue({8}, 1));
  for (int party = 0; party < kParties; ++party) {
    std::optional<KeptCache> none;
    for (std::optional<KeptCache>* other : {&none, &again.caches.at(party)}) {
      std::swap(first.caches.at(party), *other);
      EXPECT_THAT(run(next, first.caches).joined, testing::Each(false));
      std::swap(first.caches.at(party), *other);
    }
  }
  Prompt longer = next;
  ++longer.shape.past_slots;
  EXPECT_THAT(run(longer, first.caches).joined, testing::Each(false));
  EXPECT_THAT(run(next, first.caches).joined, testing::Each(true));
}

TEST_P(Conversations, ShareAStepWithATextThatIsRotatedBySlot) {
  const Reply first = run(padded(prompt_to_continue({5, 9, 7}, 1), 6));
  const std::array turns = {SharedTurn(prompt_to_score({3, 1, 4})),
                            SharedTurn(after(first, 2, prompt_to_score({8})))};
  std::array<std::vector<StepResult>, kParties> results;
  run_three_parties([&](Peers& peers) {
    const int party = peers.self();
    SharedDecoder decoder({std::shared_ptr<void>(), &trio.party(party)}, peers, "test", 100);
    decoder.join(0, turns[0].shares.at(party));
    decoder.join(1, turns[1].shares.at(party), {}, {}, &first.caches.at(party).value());
    results.at(party) = decoder.step(std::array<std::uint64_t, 2>{0, 1});
  });
  for (const auto& [i, text] : {std::pair<int, Ids>{0, {3, 1, 4}}, {1, {5, 9, 8}}}) {
    const std::array shares = {results[0].at(i).share, results[1].at(i).share, results[2].at(i).share};
    expect_last_logits(reconstruct(compare_copies(shares, protocol)), text, i == 0 ? 3 : 1);
  }
}

/// The client's claims about what was accepted have nothing to do with the tokens that it gets.
TEST_P(Conversations, ADraftedStepGivesTheTokenAfterEachPrefixOfWhatItsClientKept) {
  Prompt prompt = padded(prompt_to_continue({5, 9, 7}, 3), 4);
  prompt.shape.draft = 2;
  const Reply reply = run(prompt, {}, {{{11, 12, 13}, {0, 0, 0}, 3}, {{14, 15, 16}, {0, 0, 0}, 4}});
  const Ids text = {5, 9, 7, 11, 14, 15, 16};
  expect_cache(reply, text.size(), text);

  ASSERT_EQ(reply.tokens.size(), 7);
  const std::size_t vocabulary = tiny.model->card.config.vocabulary;
  const std::vector<float> logits = all_logits(ClearModel(tiny.model, ClearEngine::floating), text);
  for (std::size_t i = 4; i < text.size(); ++i) {
    const auto row = std::span(logits).subspan(i * vocabulary, vocabulary);
    EXPECT_NEAR(row[reply.tokens[i]], std::ranges::max(row), 0.06) << "token " << i;
  }
}

}  // namespace
}  // namespace tercet::test
