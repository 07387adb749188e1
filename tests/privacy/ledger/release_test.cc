#include <random>
#include <set>

#include "privacy/ledger/named_locks.h"
#include "tests/privacy/ledger/trio.h"
#include "tests/support/errors.h"

namespace tercet::privacy {
namespace {

using test::fails_with;
using testing::Each;

void expect_all_fail(const Outcome& outcome, ErrorKind kind, const std::string& text) {
  for (int party = 0; party < kParties; ++party)
    EXPECT_THAT([&] { outcome.at(party); }, fails_with(kind, text));
}

Charge gaussian(double epsilon) {
  return {.shift_squared = most_shift_squared({epsilon, kBudget.delta}), .samples = 6};
}

/// A call with a request id, which every party debits and stores, and none opens.
Call stored_but_not_opened() {
  Call call{.request_id = "monday"};
  // The last four messages confirm the debit and the opening.
  const std::array last = {messages_in(call, 0) - 4, messages_in(call, 1) - 4, messages_in(call, 2) - 4};
  call.tamper = [last, sent = std::array<int, kParties>{}](int from, int, std::vector<std::byte>&) mutable {
    if (sent.at(from)++ == last.at(from)) fail(ErrorKind::unavailable, "killed");
  };
  return call;
}

TEST(Release, SpendsAdaptivelyUntilAllThreeRefuse) {
  const Trio trio;
  std::set<std::uint64_t> answers;
  for (const double epsilon : {1.0, 2.0, 0.5}) answers.insert(trio.run({gaussian(epsilon)}).answer());
  EXPECT_EQ(answers.size(), 3);
  const Outcome refused = trio.run({gaussian(2)});
  expect_all_fail(refused, ErrorKind::refused, "collection \"notes\" has too little privacy budget");
  expect_all_fail(refused, ErrorKind::refused, " of 3 at delta 1e-05");
  EXPECT_THAT(trio.debits(), Each(3));

  const std::string message = refused.errors[0].value_or(Error(ErrorKind::internal, "")).what();
  const double offer = std::stod(message.substr(message.rfind("epsilon ") + 8));
  expect_all_fail(trio.run({gaussian(offer * 1.002)}), ErrorKind::refused, "can have epsilon");
  const Released last = trio.run({gaussian(offer)}).at(1);
  EXPECT_EQ(last.spending.releases, 4);
  EXPECT_EQ(last.records, 19);
  EXPECT_NEAR(spent_epsilon(last.spending.charge, kBudget.delta), 3, 0.002);
}

TEST(Release, OneMayCostTheWholeBudget) {
  for (const Charge& whole : {gaussian(kBudget.epsilon), pure_charge(kBudget.epsilon)}) {
    const Trio trio;
    EXPECT_EQ(trio.run({whole, "monday"}).shares(), 3);
    expect_all_fail(trio.run({gaussian(kLeastEpsilon)}), ErrorKind::refused, "Nothing is left");
    EXPECT_TRUE(trio.run({whole, "monday"}).at(0).repeated);
  }
}

TEST(Release, ARefusalSaysWhatWouldFit) {
  const Trio trio;
  EXPECT_EQ(trio.run({pure_charge(1)}).shares(), 3);
  expect_all_fail(trio.run({pure_charge(2.5)}), ErrorKind::refused, "labels can still have epsilon 2 in all");
  const Call many{{.shift_squared = 1e-9, .samples = 1e25}};
  expect_all_fail(Trio().run(many), ErrorKind::refused, "does not cover this many");
  expect_all_fail(trio.run({{.shift_squared = -1}}), ErrorKind::internal, "negative");
}

TEST(Release, WithoutAnAccountNothingIsDebitedOrStored) {
  const Trio trio;
  const Call call{.request_id = "monday",
                  .change = [](int, Release& request, Prepared&) { request.account = {}; }};
  EXPECT_NE(trio.run(call).answer(), trio.run(call).answer());
  EXPECT_THAT(trio.debits(), Each(0));
}

TEST(Release, PartiesThatWereAskedDifferentThingsStopBeforeComputing) {
  const auto account = [](Ledger* ledger, const char* name, double epsilon) {
    return Account{ledger, name, {epsilon, kBudget.delta}};
  };
  const Trio trio;
  const Entry other{.charge = one_of(2)};
  for (int odd = 0; odd < kParties; ++odd) {
    Ledger& ledger = trio.ledger(odd);
    ledger.copy("other", {&other, 1});
    const std::vector<std::function<void(Release&, Prepared&)>> changes = {
        [&](Release& request, Prepared&) { request.account = account(&ledger, "other", 3); },
        [&](Release& request, Prepared&) { request.account = account(&ledger, "notes", 4); },
        [](Release& request, Prepared&) { request.account = {}; },
        [](Release& request, Prepared&) { request.session = "another"; },
        [](Release& request, Prepared&) { request.request_id = "monday"; },
        [](Release& request, Prepared&) { request.parameters[31] = std::byte{1}; },
        [](Release&, Prepared& prepared) { prepared.records = 20; },
        [](Release&, Prepared& prepared) { prepared.record_set = "others"; },
        [](Release&, Prepared& prepared) { prepared.computation.agenda.request = "mean"; },
        [](Release&, Prepared& prepared) { prepared.computation.charge = gaussian(8); }};
    for (const auto& change : changes) {
      const auto give = [&](int party, Release& request, Prepared& prepared) {
        prepared.computation.run = [](Peers&, const PairKeys&) -> ResultShare {
          fail(ErrorKind::internal, "ran");
        };
        if (party == odd) change(request, prepared);
      };
      expect_all_fail(trio.run({.change = give}), ErrorKind::cheating, "different");
    }
  }
  EXPECT_THAT(trio.debits(), Each(0));
}

// A party ends at each of its messages in turn, and the analyst then repeats the call.
TEST(Release, NoShareLeavesBeforeAllHaveDebitedAndARetryIsFree) {
  for (int victim = 0; victim < kParties; ++victim) {
    const int messages = messages_in({.request_id = "any"}, victim);
    Trio trio;
    int partial = 0;
    for (int sent = 0; sent < messages; ++sent) {
      SCOPED_TRACE(concat("party ", victim, " after ", sent, " messages"));
      const std::string id = concat("call ", sent);
      const Outcome broken = trio.run({.request_id = id, .tamper = dies_after(victim, sent)});
      trio.reopen(victim);
      partial += broken.shares();
      for (int party = 0; party < kParties && broken.shares() > 0; ++party) {
        EXPECT_EQ(trio.ledger(party).entries(kAccount).by_id().size(), 2 * (sent + 1))
            << "a debit and an opening";
      }
      const Outcome retry = trio.run({.request_id = id});
      EXPECT_THAT(trio.debits(), Each(sent + 1));
      for (int party = 0; party < kParties; ++party) {
        if (broken.released.at(party)) {
          EXPECT_EQ(broken.at(party).share.words, retry.at(party).share.words);
        }
      }
    }
    EXPECT_EQ(partial, 1) << "only the peer that got the last confirmation may answer";
  }
}

TEST(Release, AWrongConfirmationOrAFailingDiskKeepsTheSharesIn) {
  const int messages = messages_in({}, 1);
  const Tamper last_two = [&, sent = 0](int from, int, std::vector<std::byte>& message) mutable {
    if (from == 1 && sent++ >= messages - 2) message[0] ^= std::byte{1};
  };
  const Trio trio;
  const Outcome forged = trio.run({.tamper = last_two});
  for (const int party : {0, 2}) {
    EXPECT_THAT([&] { forged.at(party); }, fails_with(ErrorKind::cheating, "disagree about the debit"));
  }

  std::filesystem::remove(trio.file(2));
  const Outcome failed = trio.run();
  EXPECT_EQ(failed.shares(), 0);
  EXPECT_THAT([&] { failed.at(2); }, fails_with(ErrorKind::unavailable, trio.file(2).string()));
}

TEST(Release, TwentyAtOnceWithFailuresNeverOverspend) {
  constexpr int kFitting = 25;
  const int messages = messages_in({}, 1);
  Trio trio;
  std::mt19937 random(19);
  std::set<std::uint64_t> first_words;
  std::uint64_t answered = 0;
  std::size_t shares = 0;
  for (int wave = 0; wave < 6; ++wave) {
    std::array<Outcome, 20> outcomes;
    std::vector<std::thread> analysts;
    for (Outcome& outcome : outcomes) {
      Call call{one_of(kFitting)};
      // Threads start in any order, so the parties see the calls in different orders.
      if (wave < 4)
        call.tamper = dies_after(static_cast<int>(random() % 3), static_cast<int>(random() % (messages + 3)));
      analysts.emplace_back([&, call] { outcome = trio.run(call); });
    }
    for (std::thread& analyst : analysts) analyst.join();
    for (const Outcome& outcome : outcomes) {
      answered += outcome.shares() > 0 ? 1 : 0;
      shares += outcome.shares();
      for (const auto& released : outcome.released) {
        if (released) first_words.insert(released->share.words[0]);
      }
    }
    for (int party = 0; party < kParties; ++party) trio.reopen(party);
    EXPECT_THAT(trio.debits(), Each(testing::AllOf(testing::Ge(answered), testing::Le(kFitting))));
  }
  EXPECT_THAT(trio.debits(), Each(kFitting));
  EXPECT_GT(answered, 0);
  EXPECT_EQ(first_words.size(), shares) << "noise was used twice";
}

TEST(Release, AWaitForTheTurnCanBeCancelled) {
  const Trio trio;
  for (int busy = 0; busy < kParties; ++busy) {
    const JointLock held(trio.ledger(busy).locks(), kAccount, {});
    const JointLock unrelated(trio.ledger(busy).locks(), "other", {});
    const Outcome outcome = trio.run({.change = [&](int party, Release& request, Prepared&) {
      if (party == busy) request.check = [] { fail(ErrorKind::unavailable, "cancelled"); };
    }});
    EXPECT_THAT([&] { outcome.at(busy); }, fails_with(ErrorKind::unavailable, "cancelled"));
    EXPECT_EQ(outcome.shares(), 0);
  }
  EXPECT_EQ(trio.run().at(0).spending.releases, 1);
}

TEST(Release, PartiesRolledBackOneAfterAnotherCatchUp) {
  Trio trio;
  const std::string empty = trio.backup(0);
  std::set<std::uint64_t> answers;
  for (int party = 0; party < kParties; ++party) {
    answers.insert(trio.run({one_of(3)}).answer());
    trio.restore(party, empty);
  }
  EXPECT_EQ(answers.size(), 3);
  expect_all_fail(trio.run({one_of(3)}), ErrorKind::refused, "too little");
  EXPECT_THAT(trio.debits(), Each(3));
}

TEST(Release, LongLedgersAreMergedInBatches) {
  const Trio trio;
  const Charge small = one_of(100'000);
  for (const auto& [party, count] : {std::pair{0, 4097}, {2, 111}}) {
    std::vector<Entry> entries(count, {.charge = small});
    for (int i = 0; i < count; ++i) entries[i].records = 3 * i + party;
    trio.ledger(party).copy(kAccount, entries);
  }
  EXPECT_EQ(trio.run().shares(), 3);
  EXPECT_THAT(trio.debits(), Each(4097 + 111 + 1));
}

TEST(Release, APeerCannotLowerATotalOrFloodALedger) {
  for (const double bad : {-0.5, -0.0, 1e300, double{NAN}}) {
    const Trio trio;
    Entry entry{.charge = one_of(2)};
    trio.ledger(1).copy(kAccount, {&entry, 1});
    entry.charge.shift_squared = bad;
    const Outcome outcome = trio.run({.tamper = [&](int, int, std::vector<std::byte>& message) {
      if (message.size() == sizeof(Entry)) std::ranges::copy(bytes_of(entry), message.begin());
    }});
    EXPECT_THAT([&] { outcome.at(0); }, fails_with(ErrorKind::cheating, "party 1 sent a ledger entry"));
    EXPECT_EQ(trio.debits(0), 0);
  }
  const Outcome flood = Trio().run({.tamper = [](int from, int, std::vector<std::byte>& message) {
    constexpr std::size_t kSummaryBytes = 40;
    if (from == 1 && message.size() == kSummaryBytes) std::ranges::fill(message, std::byte{255});
  }});
  EXPECT_THAT([&] { flood.at(2); }, fails_with(ErrorKind::cheating, "party 1 claims more entries"));
}

TEST(RequestId, RepeatsTheAnswerFreeAndRefusesOtherParameters) {
  Trio trio;
  const Outcome first = trio.run({.request_id = "monday"});
  for (int party = 0; party < kParties; ++party) trio.reopen(party);
  const Outcome again =
      trio.run({.request_id = "monday", .change = [](int, Release& request, Prepared&) {
                  request.prepare = []() -> Prepared { fail(ErrorKind::internal, "prepared"); };
                }});
  EXPECT_EQ(again.answer(), first.answer());
  EXPECT_FALSE(first.at(2).repeated);
  EXPECT_TRUE(again.at(2).repeated);
  EXPECT_EQ(again.at(2).records, 19);
  EXPECT_EQ(again.at(2).share.fraction, 12);
  EXPECT_EQ(again.at(2).spending.charge, one_of(1000));

  const auto other = [](int, Release& request, Prepared&) { request.parameters[0] = std::byte{1}; };
  expect_all_fail(trio.run({.request_id = "monday", .change = other}), ErrorKind::bad_input,
                  "choose a new id");
  EXPECT_NE(trio.run({.request_id = "tuesday"}).answer(), first.answer());
  EXPECT_THAT(trio.debits(), Each(2));
}

TEST(RequestId, AnAnswerThatWasOpenedAndLostIsChargedAgain) {
  Trio trio;
  const std::string empty = trio.backup(0);
  const Outcome first = trio.run({.request_id = "monday"});
  // Each in turn forgets, so that in the end none remembers the opening at first hand.
  for (int party = 0; party < kParties; ++party) {
    trio.restore(party, empty);
    expect_all_fail(trio.run({gaussian(8)}), ErrorKind::refused, "too little");
  }
  const Outcome second = trio.run({.request_id = "monday"});
  EXPECT_NE(second.answer(), first.answer());
  EXPECT_THAT(trio.debits(), Each(2));
  EXPECT_EQ(trio.run({.request_id = "monday"}).answer(), second.answer());
}

TEST(RequestId, AReplacedAnswerNeverComesBackFromBackups) {
  Trio trio;
  EXPECT_EQ(trio.run(stored_but_not_opened()).shares(), 0);
  const std::array backups = {trio.backup(0), trio.backup(1), trio.backup(2)};
  trio.ledger(2).forget_answers(kAccount);  // As a corrupt party can pretend.
  EXPECT_FALSE(trio.run({.request_id = "monday"}).at(0).repeated);
  EXPECT_THAT(trio.debits(), Each(1));

  for (int party = 0; party < kParties; ++party) {
    trio.restore(party, backups.at(party));
    expect_all_fail(trio.run({gaussian(8)}), ErrorKind::refused, "too little");
  }
  EXPECT_FALSE(trio.run({.request_id = "monday"}).at(0).repeated);
  EXPECT_THAT(trio.debits(), Each(2));
}

TEST(RequestId, OneHonestPartyIsEnoughToRememberAnOpening) {
  Trio trio;
  trio.run(stored_but_not_opened());
  const std::array backups = {trio.backup(0), trio.backup(1)};
  EXPECT_TRUE(trio.run({.request_id = "monday"}).at(0).repeated);
  // Party 0 is rolled back, and party 1 denies both the opening and the answer.
  for (const int party : {0, 1}) trio.restore(party, backups.at(party));
  trio.ledger(1).forget_answers(kAccount);
  EXPECT_FALSE(trio.run({.request_id = "monday"}).at(0).repeated);
  EXPECT_THAT(trio.debits(), Each(2));
}

TEST(RequestId, AnUnusedDebitMustCoverTheChargeAndFitTheBudget) {
  const Trio trio;
  trio.run(stored_but_not_opened());
  trio.ledger(0).forget_answers(kAccount);
  EXPECT_EQ(trio.run({one_of(10), "monday"}).at(0).spending.releases, 2);

  const Entry made_up{.request = Sha256().add("tuesday").finish(), .charge = gaussian(8)};
  trio.ledger(1).copy(kAccount, {&made_up, 1});
  expect_all_fail(trio.run({gaussian(8), "tuesday"}), ErrorKind::refused, "Nothing is left");
}

}  // namespace
}  // namespace tercet::privacy
