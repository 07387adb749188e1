// A retry charges nothing twice, and neither loses nor doubles a record.

#include "client/cluster/upkeep.h"
#include "party/privacy_wire.h"
#include "tests/client/faults/trio.h"

namespace tercet::test {
namespace {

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
  constexpr std::string_view kFlag = "--request-id ";
  ASSERT_THAT(message, testing::HasSubstr(kFlag));
  const std::string rest = message.substr(message.find(kFlag) + kFlag.size());
  const sdk::Release again = release(notes, rest.substr(0, rest.find(',')));
  EXPECT_TRUE(again.repeated);
  EXPECT_EQ(again.budget.releases, 1);
}

TEST_F(Spending, ACollectionThatIsFullOfAnswersStillReleasesWithoutAnId) {
  const sdk::Collection notes = create();
  add(notes);
  const Error full(ErrorKind::refused, "it has no room for another stored answer");
  trio.fail_calls(0, kReleaseMethod, full, 1);
  const sdk::Release answer = release(notes);
  EXPECT_EQ(answer.request_id, "");
  EXPECT_EQ(answer.budget.releases, 1);
  trio.fail_calls(0, kReleaseMethod, full, 1);
  EXPECT_THAT([&] { release(notes, "mine"); }, fails_with(ErrorKind::refused, "no room"));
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
  trio.fail_calls(1, kAddRecordsMethod, {ErrorKind::refused, "the parties hold different sharings of model"},
                  1);
  add(notes);
  EXPECT_EQ(release(notes).records, 2);
}

TEST_F(Spending, ANoisedRequestUnderABudgetIsNeverSentTwice) {
  sdk::set_policy(client, "films", kBudgeted);
  const sdk::Model model = client.open("films");
  std::uint64_t sent = 0;
  int failures = 0;
  trio.at_every_cut(kRunNoisedMethod, [&] {
    ++sent;
    try {
      classify_noised(model);
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), testing::HasSubstr("may have been charged"));
      ++failures;
    }
    EXPECT_LE(sdk::get_policy(client, "films").budget.value_or(sdk::Budget()).releases, sent);
  });
  EXPECT_EQ(failures, sent - kParties);  // All but the runs that count the messages.

  const Count calls =
      trio.fail_calls(2, kRunNoisedMethod, {ErrorKind::refused, "it holds another sharing of model"});
  EXPECT_THAT([&] { classify_noised(model); }, fails_with(ErrorKind::unavailable, "may have been charged"));
  EXPECT_EQ(*calls, 1);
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
