// A retry charges nothing twice, and neither loses nor doubles a record.

#include "api/privacy_wire.h"
#include "client/cancellation.h"
#include "client/cluster/upkeep.h"
#include "privacy/ledger/entries.h"
#include "tests/client/faults/trio.h"

namespace tercet::test {
namespace {

const sdk::Noise kNoise = {.promise = {1, 1e-5}, .clipping = {.clip = 4}};

class Spending : public testing::Test {
 protected:
  Spending() { client.share(tiny("bert-classifier"), "films"); }

  [[nodiscard]] sdk::Collection create() const {
    return sdk::Collection::create(client, "notes", "films", {1e6, 1e-5},
                                   {.tokens = 4, .statistics = {sdk::Statistic::labels}});
  }

  void add(const sdk::Collection& notes) {
    int outcomes = 0;
    notes.add({{"a", concat("r", records++)}}, [&](std::size_t, sdk::Added outcome) {
      EXPECT_THAT(outcome, testing::AnyOf(sdk::Added::added, sdk::Added::present));
      ++outcomes;
    });
    EXPECT_EQ(outcomes, 1);
  }

  static sdk::Release release(const sdk::Collection& notes, const std::string& id = {}) {
    return notes.release(sdk::Statistic::labels, {1, 1e-5}, {.request_id = id});
  }

  /// The first record's values.
  static std::vector<double> noised(const sdk::Model& model, const std::vector<sdk::Record>& texts) {
    std::vector<double> values;
    const auto keep = [&](std::size_t index, const sdk::Noised& result) {
      if (index == 0) values = result.values;
    };
    sdk::classify_noised(model, texts, kNoise, keep, {.pad_to = 8});
    return values;
  }

  [[nodiscard]] std::uint64_t charges(const std::string& model = "films") const {
    return sdk::get_policy(client, model).budget.value_or(sdk::Budget()).releases;
  }

  Trio trio;
  const sdk::Client client = trio.connect();
  std::uint64_t records = 0;
};

TEST_F(Spending, AReleaseIsChargedOnceWhereverItIsCut) {
  const sdk::Collection notes = create();
  add(notes);
  std::uint64_t answers = 0;
  trio.at_every_cut(kReleaseMethod, [&] {
    const sdk::Release answer = release(notes);
    EXPECT_FALSE(answer.repeated);
    EXPECT_EQ(answer.budget.releases, ++answers);
  });
  EXPECT_EQ(notes.info().budget.releases, answers);
}

TEST_F(Spending, AReleaseThatFailsNamesTheIdThatRepeatsItFree) {
  add(create());
  const sdk::Collection notes = sdk::Collection::open(trio.connect(kImpatient), "notes");
  trio.cut_replies(1, kReleaseMethod, {0});
  std::string message;
  try {
    release(notes);
  } catch (const Error& error) {
    message = error.what();
  }
  constexpr std::string_view kFlag = "option `request_id` ";
  ASSERT_THAT(message, testing::HasSubstr(kFlag));
  const std::string rest = message.substr(message.find(kFlag) + kFlag.size());
  const sdk::Release again = release(notes, rest.substr(0, rest.find(',')));
  EXPECT_TRUE(again.repeated);
  EXPECT_EQ(again.budget.releases, 1);
}

TEST_F(Spending, TheSameReleaseAgainGetsWhatAFailedOnePaidFor) {
  add(create());
  const sdk::Collection notes = sdk::Collection::open(trio.connect(kImpatient), "notes");
  trio.cut_replies(1, kReleaseMethod, {0});
  EXPECT_THAT([&] { release(notes); }, fails_with(ErrorKind::unavailable, "may have been charged"));
  trio.fail_calls(0, kReleaseMethod, {ErrorKind::refused, "not today"}, 1);
  EXPECT_THAT([&] { release(notes); }, fails_with(ErrorKind::refused, "not today"));
  EXPECT_TRUE(release(notes).repeated);
  EXPECT_EQ(release(notes).budget.releases, 2);
}

TEST_F(Spending, APartyCannotHaveAReleaseSentAgainByClaimingToBeFull) {
  const sdk::Collection notes = create();
  add(notes);
  const Count calls =
      trio.fail_calls(0, kReleaseMethod, {ErrorKind::refused, "it has no room for another stored answer"}, 1);
  EXPECT_THAT([&] { release(notes); }, fails_with(ErrorKind::refused, "no room"));
  EXPECT_EQ(*calls, 1);
}

TEST_F(Spending, ARecordIsAddedOnceWhereverTheCallIsCut) {
  const sdk::Collection notes = create();
  add(notes);  // The first also draws a key, and so has more messages.
  trio.at_every_cut(kAddRecordsMethod, [&] {
    add(notes);
    EXPECT_EQ(notes.info().records, records);
  });
  EXPECT_EQ(release(notes).records, records);
}

TEST_F(Spending, AnOpenCollectionAndABudgetFollowARefresh) {
  const sdk::Collection notes = create();
  add(notes);
  sdk::set_policy(client, "films", kBudgeted);
  const sdk::Model model = client.open("films");
  refresh_shares(trio.file());
  classify_noised(model);
  EXPECT_EQ(sdk::get_policy(client, "films").budget.value_or(sdk::Budget()).releases, 1);

  // What a party says in the middle of the switch.
  trio.fail_calls(1, kAddRecordsMethod,
                  {ErrorKind::refused, "the parties hold different sharings of model", Reason::other_sharing},
                  1);
  add(notes);
  EXPECT_EQ(release(notes).records, 2);
}

TEST_F(Spending, ANoisedRequestIsChargedOnceWhereverItIsCut) {
  sdk::set_policy(client, "films", kBudgeted);
  const sdk::Model model = client.open("films");
  std::uint64_t answers = 0;
  trio.at_every_cut(kRunNoisedMethod, [&] {
    classify_noised(model);
    EXPECT_EQ(charges(), ++answers);
  });
}

TEST_F(Spending, ANoisedAnswerThatWasLostComesAgainInNewWordsAndOnlyForItsOwnRecords) {
  // It pays for seven records.
  sdk::set_policy(client, "films", sdk::Policy{{1, 1e-5}, sdk::Promise{3, 1e-5}});
  const sdk::Model model = trio.connect(kImpatient).open("films");
  const std::vector<sdk::Record> six(6, "A film.");
  std::vector<double> first;
  const auto hang_up = [&](std::size_t, const sdk::Noised& result) {
    first = result.values;
    throw std::logic_error("the caller has gone");
  };
  std::vector<std::vector<std::uint64_t>> words;
  trio.set_conduct(2, {.reply = changing<v1::NoisedReply>(kRunNoisedMethod, [&](v1::NoisedReply& reply) {
                         words.emplace_back(reply.result().words().begin(), reply.result().words().end());
                       })});
  EXPECT_THROW(sdk::classify_noised(model, six, kNoise, hang_up, {.pad_to = 8}), std::logic_error);
  std::vector<sdk::Record> others = six;
  others.back() = "A play.";
  EXPECT_THAT([&] { noised(model, others); }, fails_with(ErrorKind::refused, "budget"));
  EXPECT_EQ(noised(model, six), first);
  ASSERT_EQ(words.size(), 2);
  EXPECT_THAT(words[0], testing::Pointwise(testing::Ne(), words[1]));
  EXPECT_EQ(charges(), 1);
  EXPECT_THAT([&] { noised(model, six); }, fails_with(ErrorKind::refused, "budget"));
}

TEST_F(Spending, ARepeatedJobPaysForNoBatchTwiceAndEqualTextsShareNoNoise) {
  // It pays for seven records.
  sdk::set_policy(client, "films", sdk::Policy{{1, 1e-5}, sdk::Promise{3, 1e-5}});
  const sdk::Model model = trio.connect(kImpatient).open("films");
  std::set<std::vector<double>> answers;
  const auto job = [&] {
    sdk::classify_noised(model, std::vector<sdk::Record>(6, "A film."), kNoise,
                         [&](std::size_t, const sdk::Noised& result) { answers.insert(result.values); },
                         {.pad_to = 8, .batch_tokens = 8});
  };
  trio.cut_replies(1, kRunNoisedMethod, {4});
  EXPECT_THAT(job, fails_with(ErrorKind::unavailable, "not charged twice"));
  job();
  EXPECT_EQ(answers.size(), 6);
  EXPECT_EQ(charges(), 6);
  EXPECT_THAT(job, fails_with(ErrorKind::refused, "Nothing was spent"));
}

TEST_F(Spending, ABudgetThatAppearsDuringACallIsChargedOnce) {
  const sdk::Model model = trio.connect(kImpatient).open("films");
  const std::vector<sdk::Record> texts = {"A film.", "A play."};
  const auto set_budget = [&](std::size_t, const sdk::Noised&) {
    sdk::set_policy(client, "films", kBudgeted);
    trio.cut_replies(1, kRunNoisedMethod, {0});
  };
  const sdk::RunOptions singly = {.pad_to = 8, .batch_tokens = 8};
  EXPECT_THAT([&] { sdk::classify_noised(model, texts, kNoise, set_budget, singly); },
              fails_with(ErrorKind::unavailable, "not charged twice"));
  EXPECT_EQ(charges(), 1);
  sdk::classify_noised(
      model, texts, kNoise, [](std::size_t, const sdk::Noised&) {}, singly);
  EXPECT_EQ(charges(), 2);  // The first text had run free.
}

TEST_F(Spending, UnderAby3ARefreshIsFollowedButGivesNoSecondDraw) {
  trio.connect(kPatient, sdk::Protocol::aby3).share(tiny("bert-classifier"), "checked");
  const sdk::Model model = trio.connect(kPatient, sdk::Protocol::aby3).open("checked");
  refresh_shares(trio.file());
  classify_noised(model);

  std::atomic<int> replies = 0;
  trio.set_conduct(1, {.reply = [&](std::string_view method, std::string& /*reply*/) {
                     if (method != kRunNoisedMethod || replies++ > 0) return;
                     refresh_shares(trio.file());
                     fail(Reason::other_sharing, "the parties hold different sharings of model");
                   }});
  EXPECT_THAT([&] { noised(model, {"A film."}); }, fails_with(ErrorKind::unavailable, "never sends twice"));
  EXPECT_EQ(replies, 1);
  trio.mend();
}

TEST_F(Spending, UnderAby3ANoisedRequestIsNotSentAgainButItsAnswerIsKept) {
  trio.connect(kPatient, sdk::Protocol::aby3).share(tiny("bert-classifier"), "checked");
  const sdk::Model model = trio.connect(kPatient, sdk::Protocol::aby3).open("checked");
  trio.cut_replies(1, kRunNoisedMethod, {0});
  EXPECT_THAT([&] { noised(model, {"A film."}); }, fails_with(ErrorKind::unavailable, "the link broke"));

  sdk::set_policy(client, "checked", kBudgeted);
  trio.cut_replies(1, kRunNoisedMethod, {0});
  EXPECT_THAT([&] { noised(model, {"A film."}); },
              fails_with(ErrorKind::unavailable, "may have been charged"));
  noised(model, {"A film."});
  EXPECT_EQ(charges("checked"), 1);
}

TEST_F(Spending, UnderAby3ACallerThatLeavesAfterTheDebitLosesNothing) {
  trio.connect(kPatient, sdk::Protocol::aby3).share(tiny("bert-classifier"), "checked");
  const sdk::Model model = trio.connect(kPatient, sdk::Protocol::aby3).open("checked");
  sdk::set_policy(client, "checked", kBudgeted);
  std::stop_source stop;
  const privacy::Ledger ledger(trio.path("party0/data/ledger.sqlite"));
  const auto is_bound = [&] {  // It has the debit and its opening.
    const std::set<std::string> accounts = ledger.accounts();
    return !accounts.empty() && ledger.entries(*accounts.begin()).by_id().size() == 2;
  };
  trio.set_conduct(0, {.message = [&](int, int, std::size_t, auto&) {
                     // The pause lets every party notice.
                     if (!stop.stop_requested() && is_bound() && stop.request_stop())
                       std::this_thread::sleep_for(std::chrono::seconds(1));
                   }});
  {
    const Cancellable cancellable(stop.get_token());
    EXPECT_THROW(noised(model, {"A film."}), Cancelled);
  }
  trio.mend();
  noised(model, {"A film."});
  EXPECT_EQ(charges("checked"), 1);
}

TEST_F(Spending, ANoisedRequestIsRetriedWhileItCannotHaveBeenCharged) {
  const sdk::Model model = client.open("films");
  const Count replies = trio.cut_replies(2, kRunNoisedMethod, {0});
  classify_noised(model);
  EXPECT_EQ(*replies, 2);

  sdk::set_policy(client, "films", kBudgeted);
  trio.fail_calls(2, kGetPolicyMethod, Trio::broken(), 3);
  classify_noised(model);
  EXPECT_EQ(sdk::get_policy(client, "films").budget.value_or(sdk::Budget()).releases, 1);
}

TEST_F(Spending, CreatingAndDeletingOutliveALostReplyAndWithdrawingSaysWhatToDo) {
  trio.cut_replies(0, kCreateCollectionMethod, {0});
  const sdk::Collection notes = create();
  EXPECT_THAT([&] { return create(); }, fails_with(ErrorKind::bad_input, "already"));
  add(notes);
  trio.cut_replies(0, kRemoveRecordsMethod, {0});
  EXPECT_THAT([&] { notes.remove({"r0"}); }, fails_with(ErrorKind::unavailable, "repeat the command"));
  trio.cut_replies(0, kDeleteCollectionMethod, {0});
  sdk::delete_collection(client, "notes");
  EXPECT_THAT(sdk::list_collections(client), testing::IsEmpty());
}

}  // namespace
}  // namespace tercet::test
