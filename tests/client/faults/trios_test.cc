// A client of two trios.

#include "api/privacy_wire.h"
#include "api/wire.h"
#include "tests/client/faults/trio.h"

namespace tercet::test {
namespace {

using testing::ElementsAre;
using testing::Field;

class TwoTrios : public testing::Test {
 protected:
  TwoTrios() { client.share(tiny("bert-classifier"), "films"); }

  /// The trio of that file, and the other.
  std::pair<Trio&, Trio&> split(const std::string& file) {
    if (file == first.file()) return {first, second};
    return {second, first};
  }

  static sdk::Collection create(const sdk::Client& owner) {
    return sdk::Collection::create(owner, "notes", "films", {10, 1e-5}, {.tokens = 4});
  }

  static std::uint64_t releases_at(const Trio& trio) {
    return Cluster(trio.file()).policy("films").spending.releases;
  }

  Trio first;
  Trio second;
  const sdk::Client client = connect_both(first, second);
};

TEST_F(TwoTrios, AnOwnerActsOnEachWithItsOwnSharing) {
  EXPECT_NE(Cluster(first.file()).open_model("films").sharing,
            Cluster(second.file()).open_model("films").sharing);
  EXPECT_THAT(client.list_models(), ElementsAre(Field(&sdk::ModelEntry::cluster, first.file().string()),
                                                Field(&sdk::ModelEntry::cluster, second.file().string())));
  EXPECT_EQ(client.status().at(kParties).cluster, second.file());

  first.take_down(1);
  EXPECT_THAT([&] { connect_both(first, second, kImpatient).remove_model("films"); },
              fails_with(ErrorKind::unavailable, "succeeded at " + second.file().string()));
  first.mend();
  client.remove_model("films");
  EXPECT_THAT(client.list_models(), testing::IsEmpty());
  EXPECT_THAT([&] { client.remove_model("films"); }, fails_with(ErrorKind::bad_input, "no model"));
  EXPECT_THAT([&] { return connect_both(first, first); }, fails_with(ErrorKind::bad_input, "same three"));
}

TEST_F(TwoTrios, RequestsAreSpreadByLongLivedAndByOneShotClients) {
  const sdk::Model model = client.open("films");
  for (const bool is_one_shot : {false, true}) {
    const std::array<Count, 2> calls = {first.count_calls(kRunMethod), second.count_calls(kRunMethod)};
    for (int request = 0; *calls[0] == 0 || *calls[1] == 0; ++request) {
      ASSERT_LT(request, 40);
      expect_right_logits(is_one_shot ? connect_both(first, second).open("films") : model);
    }
  }
}

TEST_F(TwoTrios, NoRequestFailsWhileOneIsDownOrBusy) {
  const sdk::Model model = connect_both(first, second, kImpatient).open("films");
  for (Trio* trio : {&first, &second}) {
    trio->take_down(2);
    expect_right_logits(model);
    expect_right_logits(model);
    expect_right_logits(connect_both(first, second, kImpatient).open("films"));
    trio->mend();
    trio->fail_calls(0, kRunMethod, Trio::busy());
    expect_right_logits(model);
    expect_right_logits(model);
    trio->mend();
  }
  const std::array<Count, 2> calls = {first.fail_calls(0, kRunMethod, Trio::busy()),
                                      second.fail_calls(0, kRunMethod, Trio::busy())};
  EXPECT_THAT([&] { logits_of(model); }, fails_with(ErrorKind::unavailable, "busy"));
  EXPECT_EQ(*calls[0], 1);
  EXPECT_EQ(*calls[1], 1);
}

TEST_F(TwoTrios, AFaultAtEachInTurnIsRiddenOutButCheatingIsNot) {
  first.fail_calls(0, kRunMethod, Trio::broken(), 2);
  second.fail_calls(0, kRunMethod, Trio::broken(), 2);
  expect_right_logits(connect_both(first, second, kImpatient).open("films"));

  const Error cheating(ErrorKind::cheating, "a check failed");
  const std::array<Count, 2> calls = {first.fail_calls(0, kRunMethod, cheating),
                                      second.fail_calls(0, kRunMethod, cheating)};
  EXPECT_THAT([&] { logits_of(client.open("films")); }, fails_with(ErrorKind::cheating, "a check failed"));
  EXPECT_EQ(*calls[0] + *calls[1], 1);
}

TEST_F(TwoTrios, AReplyMovesInTheMiddle) {
  const sdk::Client exact = connect_both(first, second, kImpatient, sdk::Protocol::replicated);
  exact.share(tiny("llama3"), "talk");
  const sdk::GenerateOptions options = {.max_tokens = 5, .temperature = 1.5, .seed = 3};
  const std::array<Count, 2> replies = {first.cut_replies(1, kDecodeMethod, {3}),
                                        second.cut_replies(1, kDecodeMethod, {3})};
  // Whichever starts gives some tokens before its fault, so the other is done before its own.
  sdk::GenerateOptions watched = options;
  watched.on_token = [&](const sdk::Piece&) {
    if (*replies[0] == 0) first.mend();
    if (*replies[1] == 0) second.mend();
    return true;
  };
  EXPECT_EQ(exact.open("talk").generate("Once", watched).ids,
            sdk::Client::clear(sdk::ClearEngine::exact).open(tiny("llama3")).generate("Once", options).ids);
  EXPECT_EQ(*replies[0] + *replies[1], 4);
}

TEST_F(TwoTrios, AModelRunsWhereItIsAndMustBeTheSameEverywhere) {
  const sdk::Model opened = client.open("films");
  first.connect().remove_model("films");
  for (int request = 0; request < 2; ++request) expect_right_logits(opened);
  expect_right_logits(client.open("films"));

  second.take_down(0);
  EXPECT_THAT([&] { return connect_both(first, second, kImpatient).open("films"); },
              fails_with(ErrorKind::unavailable, second.file()));
  second.mend();
  EXPECT_THAT([&] { return client.open("other"); }, fails_with(ErrorKind::bad_input, "no model \"other\""));

  first.connect().share(tiny("roberta-classifier"), "films");
  // A trio that is slow to answer is compared when it is first used.
  const auto use_both = [&] {
    const sdk::Model model = connect_both(first, second).open("films");
    for (int request = 0; request < 40; ++request) logits_of(model);
  };
  EXPECT_THAT(use_both, fails_with(ErrorKind::bad_input, "cards differ"));
}

TEST_F(TwoTrios, ACollectionStaysInItsOwnTrio) {
  const auto [home, other] = split(create(client).info().cluster);
  const auto hurried = [&] { return connect_both(second, first, kImpatient); };
  const auto add = [&] { sdk::Collection::open(hurried(), "notes").add({{"a", "r1"}}, [](auto, auto) {}); };
  EXPECT_THAT([&] { create(hurried()); }, fails_with(ErrorKind::bad_input, "already"));

  other.take_down(0);
  add();
  other.mend();
  home.take_down(0);
  EXPECT_THAT(add, fails_with(ErrorKind::unavailable, "no other trio can stand in"));
  EXPECT_THAT([&] { create(hurried()); }, fails_with(ErrorKind::unavailable, "no other trio can stand in"));
  home.mend();
  EXPECT_THAT(sdk::list_collections(client), ElementsAre(Field(&sdk::CollectionInfo::records, 1)));

  create(other.connect());
  EXPECT_THAT([&] { create(hurried()); }, fails_with(ErrorKind::bad_input, "Give only one"));
}

TEST_F(TwoTrios, AnOwnerCannotGiveEachTheWholeBudget) {
  EXPECT_THAT([&] { sdk::set_policy(client, "films", kBudgeted); },
              fails_with(ErrorKind::bad_input, "one trio"));
  EXPECT_THAT([&] { sdk::share_with_policy(client, tiny("bert-classifier"), "films", kBudgeted); },
              fails_with(ErrorKind::bad_input, "one trio"));
  sdk::set_policy(first.connect(), "films", kBudgeted);
  EXPECT_THAT([&] { client.share(tiny("bert-classifier"), "films"); },
              fails_with(ErrorKind::bad_input, "has a budget"));
  sdk::set_policy(second.connect(), "films", kBudgeted);
  EXPECT_NO_THROW(client.share(tiny("bert-classifier"), "films"));
}

TEST_F(TwoTrios, AClientSpendsAtOnlyOne) {
  for (Trio* trio : {&first, &second}) sdk::set_policy(trio->connect(), "films", kBudgeted);
  const auto spend = [&] { classify_noised(connect_both(second, first, kImpatient).open("films")); };
  first.take_down(1);
  EXPECT_THAT(spend, fails_with(ErrorKind::unavailable, first.file()));
  first.mend();

  classify_noised(client.open("films"));
  const auto [home, other] = split(releases_at(first) > 0 ? first.file() : second.file());
  spend();
  other.take_down(1);
  spend();
  other.mend();
  home.take_down(1);
  EXPECT_THAT(spend, fails_with(ErrorKind::unavailable, home.file()));
  home.mend();
  EXPECT_EQ(releases_at(home), 3);
  EXPECT_EQ(releases_at(other), 0);
}

}  // namespace
}  // namespace tercet::test
