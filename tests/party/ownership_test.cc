// Who may make each call.

#include <regex>

#include "api/methods.h"
#include "api/upkeep.pb.h"
#include "client/cluster/calls.h"
#include "client/cluster/upkeep.h"
#include "core/files.h"
#include "party/access/access.h"
#include "tests/party/privacy_cluster.h"
#include "tests/party/tiny_decoder.h"
#include "tests/stored/samples.h"

namespace tercet::test {
namespace {

namespace fs = std::filesystem;
using enum Protocol;

v1::AccessRequest change(const char* kind, const std::string& name, const std::string& client,
                         bool revoke = false) {
  v1::AccessRequest request;
  request.set_kind(kind);
  request.set_name(name);
  if (!client.empty()) request.set_client(client);
  for (const std::string& right : rights_on(kind)) request.add_rights(right);
  request.set_revoke(revoke);
  return request;
}

std::set<std::string> declared_calls() {
  std::set<std::string> names;
  const std::regex declaration(R"(\n  rpc (\w+)\()");
  for (const auto& file : fs::recursive_directory_iterator(source_folder() / "api")) {
    if (file.path().extension() != ".proto") continue;
    const std::string text = read_file(file);
    for (std::sregex_iterator each(text.begin(), text.end(), declaration), end; each != end; ++each)
      names.insert((*each)[1]);
  }
  return names;
}

class Ownership : public PrivacyCluster {
 protected:
  /// To the creator, "owner", and to "grantee".
  void close(const char* kind, const std::string& name) {
    owner.change_access(change(kind, name, "", true));
    owner.change_access(change(kind, name, "grantee"));
  }

  RemoteCollection make(const std::string& name) {
    const RecordLayout layout = {.tokens = kTokens, .labels = true, .embedding = true, .searchable = true};
    RemoteCollection made = owner.create_collection({name, "tiny", kVast, layout});
    close(kCollectionKind, name);
    return made;
  }

  /// As whoever was issued last.
  template <class Request>
  void send_raw(const Method& method, const Request& request) const {
    ask_all<v1::Empty>(Dialer(load_client_config(parties.path("admin.toml"))).dial(), method,
                       std::array{request, request, request});
  }
};

TEST_F(Ownership, EveryCallNeedsItsRoleAndItsRight) {
  enum Circle { creator, grantees, anyone, parties_alone };
  struct Row {
    std::string call;
    std::set<std::string> roles;  // Besides admin.
    Circle circle;
    std::function<void(Cluster&)> attempt;
    std::function<void()> undo = [] {};
  };

  const auto share_spare = [&] {
    owner.share_model("spare", *tiny_model());
    close(kModelKind, "spare");
  };
  share_spare();
  owner.share_model("decoder", *tiny_decoder());
  for (const char* name : {"tiny", "decoder"}) close(kModelKind, name);
  notes = make("notes");
  make("spare");
  Cluster filler = issue("filler", kAdminRole);
  const auto fill = [&] { add(filler, {5}); };
  fill();
  const RemoteModel model = filler.open_model("tiny");
  const RemoteModel decoder = filler.open_model("decoder");
  const auto upkeep = [&](const Method& method, const std::string& collection = {}) {
    v1::UpkeepRequest request;
    if (!collection.empty()) request.set_step(v1::UpkeepRequest::COLLECTION);
    request.set_name(collection);
    request.set_session(random_id());
    send_raw(method, request);
  };

  const std::set<std::string> all = {kClientRole, kContributorRole, kAnalystRole, kOwnerRole};
  const std::set<std::string> owners = {kOwnerRole};
  const std::set<std::string> clients = {kClientRole};
  const std::vector<Row> rows = {
      {"Status", all, anyone, [&](Cluster&) { send_raw(kStatusMethod, v1::Empty()); }},
      {"Complain", all, anyone, [&](Cluster&) { send_raw(kComplainMethod, v1::Empty()); }},
      {"Describe", all, anyone, [&](Cluster& as) { std::ignore = as.list_models(); }},
      {"DescribeCollections", all, anyone, [&](Cluster& as) { std::ignore = as.list_collections(); }},
      {"Describe", all, grantees, [&](Cluster& as) { std::ignore = as.open_model("tiny"); }},
      {"DescribeCollections", all, grantees, [&](Cluster& as) { std::ignore = as.open_collection("notes"); }},
      {"GetPolicy", all, grantees, [&](Cluster& as) { std::ignore = as.policy("tiny"); }},
      {"Run", clients, grantees,
       [&](Cluster& as) { std::ignore = as.run(model, Task::classify, batch_of({5})); }},
      {"RunNoised", clients, grantees,
       [&](Cluster& as) {
         std::ignore = as.run_noised(model, Task::classify, batch_of({5}),
                                     {.statistic = privacy::Statistic::label, .promise = kFaint});
       }},
      {"Decode", clients, grantees,
       [&](Cluster& as) { as.generate(decoder, random_prompt(3, 1), [](auto) { return true; }); }},
      {"Share", owners, creator, [&](Cluster& as) { as.share_model("spare", *tiny_model()); }},
      {"Remove", owners, creator, [&](Cluster& as) { as.remove_model("spare"); }, share_spare},
      {"SetPolicy", owners, creator, [&](Cluster& as) { as.set_policy("spare", std::nullopt); }},
      {"SetWeakestProtocol", owners, creator, [&](Cluster& as) { as.set_weakest_protocol("spare", masked); }},
      {"ChangeAccess", owners, creator,
       [&](Cluster& as) { as.change_access(change(kModelKind, "tiny", "ada")); }},
      {"ChangeAccess", owners, creator,
       [&](Cluster& as) { as.change_access(change(kCollectionKind, "notes", "ada")); }},
      {"GetAccess", owners, creator,
       [&](Cluster& as) { std::ignore = as.access(change(kModelKind, "tiny", "")); }},
      {"CreateCollection", owners, grantees,
       [&](Cluster& as) {
         as.create_collection({"more", "tiny", kVast, {.tokens = kTokens, .labels = true}});
       },
       [&] { filler.delete_collection("more"); }},
      {"DeleteCollection", owners, creator, [&](Cluster& as) { as.delete_collection("spare"); },
       [&] { make("spare"); }},
      {"GetIdKeys", all, anyone, [&](Cluster& as) { as.id_keys(notes, false); }},
      {"GetIdKeys", {kContributorRole, kClientRole}, grantees, [&](Cluster& as) { as.id_keys(notes, true); }},
      {"AddRecords",
       {kContributorRole, kClientRole},
       grantees,
       [&](Cluster& as) { as.add_records(notes, batch_of({6}), {{keyed(random_id())}}); }},
      {"RemoveRecords", owners, creator,
       [&](Cluster& as) {
         if (as.remove_records(notes, {"keyed:5."}, {}).empty())
           fail(ErrorKind::refused, "it is another's record");
       },
       fill},
      {"Release",
       {kAnalystRole},
       grantees,
       [&](Cluster& as) {
         as.release(notes, {.statistic = privacy::Statistic::labels, .promise = kFaint}, "");
       }},
      {"Search",
       {kOwnerRole, kAnalystRole, kClientRole},
       grantees,
       [&](Cluster& as) { std::ignore = as.search(notes, batch_of({5}), 1); }},
      {"Refresh", owners, anyone, [&](Cluster&) { upkeep(kRefreshMethod); }},
      {"Refresh", owners, creator, [&](Cluster&) { upkeep(kRefreshMethod, "notes"); }},
      {"Recover", {}, anyone, [&](Cluster&) { upkeep(kRecoverMethod); }},  // No operator has consented.
      {"Prepare", {}, parties_alone, [&](Cluster&) { send_raw(kPrepareMethod, v1::Empty()); }},
      {"Settle", {}, parties_alone, [&](Cluster&) { send_raw(kSettleMethod, v1::Empty()); }},
  };
  std::set<std::string> tried;
  for (const Row& row : rows) tried.insert(row.call);
  EXPECT_EQ(tried, declared_calls());

  for (const auto& [name, circle] :
       {std::pair("owner", creator), {"grantee", grantees}, {"stranger", anyone}}) {
    for (const std::string role : {kClientRole, kContributorRole, kAnalystRole, kOwnerRole, kAdminRole}) {
      Cluster caller = issue(name, role.c_str());
      for (const Row& row : rows) {
        SCOPED_TRACE(concat(row.call, " as ", name, " with the role ", role));
        if (row.circle != parties_alone &&
            (role == kAdminRole || (row.roles.contains(role) && circle <= row.circle))) {
          EXPECT_NO_THROW(row.attempt(caller));
          row.undo();
        } else {
          EXPECT_THAT([&] { row.attempt(caller); }, refused(""));
        }
      }
    }
  }
}

TEST_F(Ownership, APolicyKeepsItsNameAndNoCollectionGetsRoundIt) {
  Cluster eve = issue("eve", kOwnerRole);
  notes = eve.create_collection({"notes", "tiny", kVast, {.tokens = kTokens, .labels = true}});
  add(contributor, {5});
  close(kModelKind, "tiny");
  EXPECT_THAT([&] { add(contributor, {6}); }, refused("may no longer run"));
  owner.change_access(change(kModelKind, "tiny", "eve"));
  add(contributor, {6});
  owner.set_policy("tiny", Policy{{1, 1e-5}, privacy::Promise{3, 1e-5}});
  EXPECT_THAT([&] { add(contributor, {7}); }, refused("may no longer run"));
  eve.delete_collection("notes");
  EXPECT_THAT([&] { eve.create_collection(notes.settings); }, refused("under the policy"));

  owner.remove_model("tiny");
  EXPECT_THAT([&] { eve.share_model("tiny", *tiny_model()); }, refused("its creator, \"owner\""));
  owner.set_policy("tiny", std::nullopt);
  eve.share_model("tiny", *tiny_model());
  EXPECT_THAT([&] { owner.remove_model("tiny"); }, refused("its creator, \"eve\""));
}

TEST_F(Ownership, WhatWasStoredWithoutACreatorKeepsItsUsersUntilItIsClaimed) {
  create();
  forget_creators();
  expect_right_answer(client);
  add(contributor, {5});
  Cluster eve = issue("eve", kOwnerRole);
  EXPECT_THAT([&] { eve.delete_collection("notes"); }, refused("operator assign"));
  EXPECT_THAT([&] { owner.remove_model("tiny"); }, refused("uses model"));
  owner.share_model("tiny", *tiny_model(), {}, {masked}, {.replace = false});
  owner.change_access(change(kCollectionKind, "notes", "ada"));

  expect_right_answer(client);
  add(contributor, {6});
  EXPECT_THAT(counted(), testing::ElementsAre(5, 6));
  EXPECT_THAT([&] { eve.delete_collection("notes"); }, refused("its creator"));
  EXPECT_THAT([&] { eve.set_policy("tiny", std::nullopt); }, refused("its creator"));
}

// "tiny" was shared by "owner", who granted it to "client" alone.
TEST_F(Ownership, GrantsStoredInVersionOneHoldAndAreRecovered) {
  restart([&] {
    for (const int party : {0, 1})
      fs::copy_file(stored("version-1-access.sqlite"), data(party, "access.sqlite"),
                    fs::copy_options::overwrite_existing);
    fs::remove_all(data(2));
  });
  recover_party(parties.path("admin.toml"), 2);
  for (const v1::AccessEntry& entry : owner.access(change(kModelKind, "tiny", ""))) {
    EXPECT_EQ(entry.creator(), "owner");
    EXPECT_EQ(entry.grants_size(), 1);
  }
  expect_right_answer(client);
  EXPECT_THAT([&] { expect_right_answer(issue("eve", kClientRole)); }, refused("no grant"));
}

TEST(Grants, OneSurvivorCannotWidenThem) {
  v1::AccessEntry honest;
  honest.set_creator("owner");
  set_grant(honest, "ada", kRunRight, true);
  v1::AccessEntry forged;
  forged.set_unclaimed(true);
  for (const char* client : {"eve", ""}) set_grant(forged, client, kRunRight, true);
  EXPECT_EQ(stricter(forged, honest).SerializeAsString(), honest.SerializeAsString());
  forged.set_unclaimed(false);
  forged.set_creator("eve");
  honest.clear_creator();
  EXPECT_EQ(stricter(honest, forged).SerializeAsString(), honest.SerializeAsString());
}

TEST_F(Ownership, ACollectionOnAnUnclaimedModelRestsOnAGrantOnceItIsClaimed) {
  forget_creators();
  notes = issue("eve", kOwnerRole)
              .create_collection({"notes", "tiny", kVast, {.tokens = kTokens, .labels = true}});
  add(contributor, {5});
  close(kModelKind, "tiny");
  EXPECT_THAT([&] { add(contributor, {6}); }, refused("may no longer run"));
  // Nor does it keep the creator from its own model.
  owner.remove_model("tiny");
}

}  // namespace
}  // namespace tercet::test
