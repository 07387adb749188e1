// A collection's calls: who may make them, what they check and what they give.

#include <set>

#include "runtime/encode/clear_model.h"
#include "tests/party/collection_cluster.h"
#include "tests/party/tiny_decoder.h"

namespace tercet::test {
namespace {

using enum Added;
using privacy::Statistic;
using testing::ElementsAre;
using testing::HasSubstr;

auto near_mean_of(const TokenBatch& batch) {
  const std::vector<float> embeddings =
      ClearModel(tiny_model(), ClearEngine::floating).run(Task::embed, batch);
  std::vector<double> mean(embeddings.size() / batch.records);
  for (std::size_t i = 0; i < embeddings.size(); ++i) mean[i % mean.size()] += embeddings[i] / batch.records;
  return testing::Pointwise(testing::DoubleNear(0.15), mean);
}

TEST_F(Collections, GiveTheStatisticsOfTheFloatModelEvenOnceItIsRemoved) {
  create();
  EXPECT_THAT([&] { terms(); }, bad_input("has no records"));
  EXPECT_EQ(analyst.open_collection("notes").spending.releases, 0);
  EXPECT_THAT(add(contributor, {5, 6}), ElementsAre(added, added));
  EXPECT_THAT(add(client, {7}), ElementsAre(added));

  privacy::Query query = {.statistic = Statistic::attention,
                          .promise = {4e5, 1e-5},
                          .clipping = {.clips = {10}},
                          .query_ids = {5, 6},
                          .saturation = -1};  // Every record has the full weight.
  const auto near_mean = near_mean_of(batch_of({5, 6, 7}));
  EXPECT_THAT(analyst.release(notes, query, "").answer.values, near_mean);

  restart([&] {
    for (int party = 0; party < kParties; ++party) std::filesystem::remove(parties.share_file(party));
  });
  EXPECT_THAT([&] { analyst.release(notes, query, ""); }, refused("no model \"tiny\""));
  query.statistic = Statistic::mean;
  EXPECT_THAT(analyst.release(notes, query, "").answer.values, near_mean);
  EXPECT_THAT(counted(), ElementsAre(5, 6, 7));
  const std::vector<RemoteCollection> listed = contributor.list_collections();
  ASSERT_EQ(listed.size(), 1);
  EXPECT_EQ(listed[0].records, 3);
  EXPECT_EQ(listed[0].spending.releases, 3);
  EXPECT_EQ(listed[0].settings.layout, notes.settings.layout);
}

TEST_F(Collections, EachRoleDoesOnlyItsOwnPart) {
  create();
  add(contributor, {5});
  const auto needs = [](const char* role) { return refused(concat("needs the role \"", role)); };
  const privacy::Query query = {.statistic = Statistic::labels, .promise = kFaint};
  for (Cluster* other : {&client, &contributor, &analyst}) {
    EXPECT_THAT(
        [&] {
          other->create_collection({"more", "tiny", kVast, notes.settings.layout});
        },
        needs("owner"));
    EXPECT_THAT([&] { other->delete_collection("notes"); }, needs("owner"));
    EXPECT_THAT([&] { other->set_policy("tiny", std::nullopt); }, needs("owner"));
    EXPECT_EQ(other->open_collection("notes").id, notes.id);
  }
  for (Cluster* other : {&client, &contributor, &owner}) {
    EXPECT_THAT([&] { other->release(notes, query, ""); }, needs("analyst"));
  }
  for (Cluster* other : {&analyst, &owner}) EXPECT_THAT([&] { add(*other, {6}); }, needs("contributor"));
  for (Cluster* other : {&analyst, &contributor}) {
    const RemoteModel model = other->open_model("tiny");
    const privacy::Query label = {.statistic = Statistic::label, .promise = kFaint};
    EXPECT_THAT([&] { return other->run(model, Task::classify, batch_of({5})); }, needs("client"));
    EXPECT_THAT([&] { return other->run_noised(model, Task::classify, batch_of({5}), label); },
                needs("client"));
  }
  EXPECT_THAT([&] { analyst.remove_records(notes, {"keyed:5."}, {}); }, needs("contributor"));
  EXPECT_THAT(counted(), ElementsAre(5));
}

TEST_F(Collections, PartiesCheckWhatTheyAreSent) {
  create();
  const auto adding = [&](const std::vector<RecordName>& names, int tokens = kTokens) {
    return [=, this] { contributor.add_records(notes, random_batch(2, tokens, 0), names); };
  };
  EXPECT_THAT(adding({{"keyed:a."}, {"keyed:b."}}, kTokens - 1), bad_input("padded to 4 tokens"));
  EXPECT_THAT(adding({{"keyed:a."}}), bad_input("an id for each"));
  EXPECT_THAT(adding({{"keyed:a."}, {"keyed:a."}}), bad_input("two records have the id"));
  EXPECT_THAT(adding({{"keyed:a."}, {""}}), bad_input("is empty"));
  EXPECT_THAT(adding({{"keyed:a."}, {"\xff"}}), bad_input("not UTF-8"));
  EXPECT_THAT(adding({{"keyed:a."}, {"b\n"}}), bad_input("control character"));
  EXPECT_THAT(adding({{"keyed:a."}, {std::string(257, 'b')}}), bad_input("too long"));
  EXPECT_THAT(adding({{"keyed:a."}, {"keyed:b.", "ada"}}), bad_input("without a cap"));
  EXPECT_THAT([&] { contributor.remove_records(notes, {}, {""}); }, bad_input("is empty"));
  EXPECT_EQ(owner.open_collection("notes").records, 0);

  owner.share_model("decoder", *tiny_decoder());
  const auto creating = [&](const CollectionSettings& settings) {
    return [=, this] { owner.create_collection(settings); };
  };
  const RecordLayout layout = notes.settings.layout;
  EXPECT_THAT(creating(notes.settings), bad_input("already"));
  EXPECT_THAT(creating({"../up", "tiny", kVast, layout}), bad_input("cannot name a collection"));
  EXPECT_THAT(creating({"more", "absent", kVast, layout}), bad_input("no model"));
  EXPECT_THAT(creating({"more", "decoder", kVast, layout}), bad_input("decoder"));
  EXPECT_THAT(creating({"more", "tiny", {NAN, 1e-5}, layout}), bad_input("epsilon"));
  EXPECT_THAT(creating({"more", "tiny", kVast, {1 << 20, true}}), bad_input("tokens"));
  EXPECT_THAT([&] { return analyst.open_collection("more"); }, bad_input("(it has: notes)"));

  edit(1, "UPDATE collections SET epsilon = 5");
  EXPECT_THAT([&] { terms(); }, fails_with(ErrorKind::cheating, "different settings"));
  EXPECT_THAT([&] { return analyst.open_collection("notes"); },
              fails_with(ErrorKind::cheating, "different settings"));
}

TEST_F(Collections, StoredSharesLeaveUnderAFreshPad) {
  owner.share_model("tiny", *tiny_model(), {}, {Protocol::masked, Protocol::aby3});
  create();
  add(contributor, {5});
  for (const Protocol protocol : {Protocol::masked, Protocol::aby3}) {
    SCOPED_TRACE(protocol_name(protocol));
    const auto ask = [&](const char* role, const Method& method, auto request, const auto& reply) {
      *request.mutable_call() = new_call();
      request.mutable_call()->set_protocol(std::string(protocol_name(protocol)));
      const Dialer dialer(load_client_config(parties.path(concat(role, ".toml"))));
      return ask_all<std::decay_t<decltype(reply)>>(dialer.dial(), method,
                                                    std::array{request, request, request});
    };
    v1::ReleaseRequest release;
    *release.mutable_query() = to_message(privacy::Query{.statistic = Statistic::labels, .promise = kFaint});
    release.set_request_id(std::string(protocol_name(protocol)));
    v1::IdKeysRequest keys;
    keys.set_create(true);

    std::set<std::pair<int, std::uint64_t>> seen;
    std::set<std::vector<std::int64_t>> answers;
    std::set<std::uint64_t> key_words;
    const auto expect_new = [&](int party, const auto& words) {
      ASSERT_FALSE(words.empty());
      for (const std::uint64_t word : words)
        EXPECT_TRUE(seen.emplace(party, word).second) << "party " << party;
    };
    for (int fetch = 0; fetch < 3; ++fetch) {
      const auto replies = ask("analyst", kReleaseMethod, release, v1::NoisedReply());
      const auto key = ask("contributor", kGetIdKeysMethod, keys, v1::IdKeysReply());
      std::array<ResultShare, kParties> shares;
      for (int party = 0; party < kParties; ++party) {
        const v1::RunReply& part = replies.at(party).result();
        EXPECT_EQ(replies.at(party).repeated(), fetch > 0);
        expect_new(party, part.words());
        expect_new(party, key.at(party).own());
        shares.at(party) = {part.bits(), part.fraction(), {part.words().begin(), part.words().end()}};
      }
      answers.insert(reconstruct_integers(compare_copies(shares, protocol)));
      key_words.insert(key[0].own(0) + key[1].own(0) + key[2].own(0));
    }
    EXPECT_EQ(answers.size(), 1);
    EXPECT_EQ(key_words.size(), 1);
  }
}

TEST_F(Collections, RequestsAreBoundedAndCannotForgeALineOfTheLog) {
  create();
  add(contributor, {5, 6});
  const auto expect_bad = [&](const char* role, const Method& method, auto request, const char* text) {
    *request.mutable_call() = new_call();
    expect_no_reply(send(role, method, std::array{request, request, request}), ErrorKind::bad_input, text);
  };
  v1::AddRequest names;
  v1::AddRequest components;
  v1::WithdrawRequest withdrawal;
  for (std::size_t count = 0; count <= kMostWithdrawn; ++count) {
    names.add_names();
    components.mutable_batch()->add_input();
    withdrawal.add_ids("keyed:5.");
  }
  expect_bad("contributor", kAddRecordsMethod, names, "lists more than");
  expect_bad("contributor", kAddRecordsMethod, components, "lists more than");
  expect_bad("contributor", kRemoveRecordsMethod, withdrawal, "up to 10000 ids");
  v1::CreateRequest creation;
  creation.mutable_settings()->set_model(std::string(1 << 16, 'm'));
  expect_bad("owner", kCreateCollectionMethod, creation, "is larger than");
  std::vector<std::string> ids(kMostWithdrawn, keyed(5));
  ids.push_back(keyed(6));
  EXPECT_THAT(contributor.remove_records(notes, ids, {}), ElementsAre("keyed:5.", "keyed:6."));

  v1::ReleaseRequest release;
  release.mutable_query()->set_statistic("a\nb\x1b\u0085\u2028\u00e9");
  expect_bad("analyst", kReleaseMethod, release, "unknown statistic");
  EXPECT_THAT(read_file(parties.log(0)), HasSubstr("a?b???\u00e9"));
}

TEST_F(Collections, AnOwnerCannotGiveRecordsAnotherBudget) {
  const auto create_with_old_id = [&](const std::string& name) {
    v1::CreateRequest request;
    *request.mutable_call() = new_call();
    request.mutable_call()->set_name(name);
    *request.mutable_settings() = to_message("tiny", kVast, notes.settings.layout);
    for (const auto& call : send("owner", kCreateCollectionMethod, std::array{request, request, request}))
      call->finish();
    return owner.open_collection(name);
  };
  create({1, 1e-5});
  add(contributor, {5});
  const RemoteCollection other = create_with_old_id("other");
  EXPECT_NE(other.id, notes.id);
  EXPECT_EQ(other.records, 0);
  EXPECT_EQ(owner.open_collection("notes").records, 1);

  owner.delete_collection("notes");
  EXPECT_NE(create_with_old_id("notes").id, notes.id);
  EXPECT_THAT([&] { add(contributor, {6}); }, refused("no longer has"));
}

// The files are what the parties held after these calls on the stored model "tiny". Never write them again:
// they stand for what users have stored.
//   - create(kVast, 2), with records 5 and 6 of the subject "ada" and 7 of "bob", added by `contributor`
//   - terms(kFaint, "first")
//   - a policy with a floor of (1, 1e-5) and a budget of (3, 1e-5), and one label for `client` at epsilon 1
TEST_F(Collections, ServeWhatWasStoredInVersionOne) {
  namespace fs = std::filesystem;
  restart([&] {
    const fs::path samples = source_folder() / "tests/data/stored";
    for (int party = 0; party < kParties; ++party) {
      const auto replace = fs::copy_options::overwrite_existing;
      fs::copy_file(samples / concat("version-1-tiny-party", party, ".shares"), parties.share_file(party),
                    replace);
      fs::copy(samples / concat("version-1-privacy-party", party), data(party),
               replace | fs::copy_options::recursive);
    }
  });
  notes = analyst.open_collection("notes");
  EXPECT_EQ(notes.settings.budget, kVast);
  EXPECT_EQ(notes.spending.releases, 1);
  EXPECT_TRUE(terms(kFaint, "first").repeated);
  EXPECT_THAT(counted(), ElementsAre(5, 6, 7));
  EXPECT_THAT(contributor.add_records(notes, batch_of({5, 8}), {{"5", "ada"}, {keyed(8), "ada"}}).records,
              ElementsAre(present, subject_full));
  EXPECT_THAT(add(contributor, {8}, "bob"), ElementsAre(added));
  const privacy::Query query = {.statistic = Statistic::mean, .promise = {8e5, 1e-5}, .clipping = {{10}}};
  EXPECT_THAT(analyst.release(notes, query, "").answer.values, near_mean_of(batch_of({5, 6, 7, 8})));

  const PolicyStatus status = client.policy("tiny");
  EXPECT_EQ(status.policy, (Policy{{1, 1e-5}, privacy::Promise{3, 1e-5}}));
  EXPECT_EQ(status.spending.charge.pure_epsilon, 1);
  EXPECT_THAT([&] { expect_right_answer(client); }, refused("only noised results"));
}

}  // namespace
}  // namespace tercet::test
