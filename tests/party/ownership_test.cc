// Who may make each call, and when a model keeps its identity.

#include <regex>

#include "api/methods.h"
#include "api/upkeep.pb.h"
#include "client/cluster/calls.h"
#include "client/cluster/upkeep.h"
#include "core/files.h"
#include "party/access/access.h"
#include "party/store/store.h"
#include "party/upkeep/tensor_stream.h"
#include "tests/cluster/interposed_cluster.h"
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

/// Adds `amount` to the first two words that party 0 or 1 holds of "tiny".
void shift_component(const fs::path& data, int party, std::uint64_t amount) {
  Store store(data, party);
  const std::shared_ptr<const ShareFile> file = store.find("tiny");
  const PartSource parts = file->parts();
  const std::string card = read_card_json(file->header(), parts);
  upkeep::TensorWriter writer(store, file->header(), card);
  const auto shift = [&](Modulus modulus, TensorShare tensor) {
    for (const int index : {0, 1}) tensor.share.at(1 - party).words.at(index) += amount;
    amount = 0;
    writer.write(modulus, tensor);
  };
  store.commit(*writer.finish(upkeep::each_tensor(file->header(), card_from_json(card), parts, shift)));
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

  void share(const Model& model, const std::vector<Protocol>& protocols = {masked}) {
    owner.share_model("tiny", model, {}, protocols, {.replace = false});
  }

  [[nodiscard]] std::string identity() const { return client.identify_model("tiny").origin; }

  /// Uploads the parties' own shares of "tiny" again, with other words of one scheme for the `altered`.
  void share_altered(Modulus scheme, const std::set<int>& altered, bool is_sealed = true) const {
    std::array<std::vector<v1::ModelPart>, kParties> uploads;
    std::array<v1::ShareRequest, kParties> requests;
    std::array<Digest, kParties> components{};
    const std::string session = random_id();
    for (int party = 0; party < kParties; ++party) {
      const std::shared_ptr<const ShareFile> file = Store(data(party), party).find("tiny");
      *requests.at(party).mutable_header() = file->header();
      requests.at(party).set_session(session);
      requests.at(party).set_replace(true);
      const PartSource parts = file->parts();
      std::vector<v1::ModelPart>& upload = uploads.at(party);
      const std::string card = read_card_json(file->header(), parts);
      upload.emplace_back().set_card(card);
      ComponentDigest digest;
      Modulus current = Modulus::ring;
      upkeep::each_tensor(file->header(), card_from_json(card), parts,
                          [&](Modulus modulus, TensorShare tensor) {
                            if (std::exchange(current, modulus) != modulus)
                              upload.emplace_back().set_next_scheme(scheme_name(modulus));
                            if (modulus == scheme && altered.contains(party))
                              tensor.share.at(1 - party).words.at(0) ^= 1;
                            digest.add(tensor.share[0]);
                            write_tensor(tensor, [&](const v1::ModelPart& part) { upload.push_back(part); });
                          });
      components.at(party) = digest.finish();
    }
    const std::array<Seal, kParties> seals = seal_as_owner(components);
    Calls(Dialer(load_client_config(parties.path("admin.toml"))).dial(), kShareMethod)
        .each([&](int party, rpc::Call& call) {
          std::vector<v1::ModelPart>& upload = uploads.at(party);
          if (is_sealed) write_seal(seals.at(party), *upload.emplace_back().mutable_seal());
          upload.emplace_back().mutable_end();
          upload.emplace_back().mutable_commit();
          call.write(rpc::encode(requests.at(party)));
          for (const v1::ModelPart& part : upload) call.write(rpc::encode(part));
          v1::ModelHeader answer;
          for (int count = 0; count < 3; ++count) call.expect(answer);
        });
  }

  /// As an earlier release left them.
  void forget_creators() {
    restart([&] {
      for (int party = 0; party < kParties; ++party) {
        for (const char* file : {"access.sqlite", "access.started"}) fs::remove(data(party, file));
      }
    });
  }

  /// Adds `amount` to the first two weights, at the two parties that hold words.
  void shift_weights(std::uint64_t amount) {
    restart([&] {
      for (const int party : {0, 1}) shift_component(data(party), party, amount);
    });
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
  share(*tiny_model());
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

TEST_F(Ownership, AnIdentityOutlastsOtherSchemesAndOneLostShare) {
  const std::string first = identity();
  for (const std::vector<Protocol>& protocols :
       {std::vector{bgw}, {bgw}, {aby3}, {masked, bgw}, {masked, bgw}}) {
    share(*tiny_model(), protocols);
    EXPECT_EQ(identity(), first);
  }
  create();
  for (int party = 0; party < kParties; ++party) {
    fs::resize_file(parties.share_file(party), fs::file_size(parties.share_file(party)) / 2);
    share(*tiny_model());
    EXPECT_EQ(identity(), first);
  }
  add(contributor, {5});

  for (const int party : {0, 2}) fs::remove(parties.share_file(party));
  owner.share_model("tiny", *tiny_model());
  EXPECT_NE(identity(), first);
  EXPECT_THAT([&] { add(contributor, {6}); }, refused("no longer the one"));
}

TEST_F(Ownership, AStoredCollectionTakesNoOtherModelWithItsCard) {
  create();
  forget_creators();
  for (int party = 0; party < kParties; ++party) fs::remove(parties.share_file(party));
  owner.share_model("tiny", *tiny_model());
  EXPECT_THAT([&] { add(contributor, {5}); }, refused("no longer the one"));
}

TEST_F(Ownership, SharesThatDoNotFitTogetherReplaceNothing) {
  share(*tiny_model(), {masked, bgw});
  share_altered(Modulus::ring, {});
  const std::string before = client.identify_model("tiny").sharing;
  for (const int party : {0, 1})
    EXPECT_THAT([&] { share_altered(Modulus::ring, {party}); }, bad_input("do not fit together"));
  EXPECT_THAT([&] { share_altered(Modulus::ring, {0, 1}); }, bad_input("different weights"));
  EXPECT_EQ(client.identify_model("tiny").sharing, before);
  expect_right_answer(client);
}

TEST_F(Ownership, AnUploadWithoutItsSealReplacesNothing) {
  const std::string before = client.identify_model("tiny").sharing;
  EXPECT_THAT([&] { share_altered(Modulus::ring, {}, /*is_sealed=*/false); }, bad_input("without its seal"));
  EXPECT_EQ(client.identify_model("tiny").sharing, before);
  expect_right_answer(client);
}

TEST_F(Ownership, AnUploadThatIsCutOffLeavesItsNameFree) {
  const auto cut = [] { fail(ErrorKind::internal, "the power failed"); };
  EXPECT_THROW(owner.share_model("spare", *tiny_model(), {}, {masked}, {.before_commit = cut}), Error);
  restart();
  Cluster eve = issue("eve", kOwnerRole);
  EXPECT_FALSE(eve.has_model("spare"));
  eve.share_model("spare", *tiny_model());

  // One that ended keeps its name, even if its files are lost.
  restart([&] {
    for (int party = 0; party < kParties; ++party) fs::remove(data(party, "replicated-z64/spare.shares"));
  });
  EXPECT_THAT([&] { owner.share_model("spare", *tiny_model()); }, refused("its creator, \"eve\""));
}

TEST_F(Ownership, NoIdentityIsKeptWhileThePartiesHoldDifferentSharings) {
  const fs::path earlier = parties.path("earlier.shares");
  fs::copy_file(parties.share_file(2), earlier);
  share(*tiny_model());
  restart([&] { fs::rename(earlier, parties.share_file(2)); });
  EXPECT_THAT([&] { share(*tiny_model()); }, bad_input("option `replace`"));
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

TEST_F(Ownership, TheLowestBitOrTheHighestMakesAnotherModel) {
  for (const std::uint64_t amount : {std::uint64_t{1}, std::uint64_t{1} << 63}) {
    const std::string before = identity();
    shift_weights(amount);
    for (const Protocol protocol : {masked, masked, masked, bgw})
      EXPECT_THAT([&] { share(*tiny_model(), {protocol}); }, bad_input("option `replace`"));
    EXPECT_EQ(identity(), before);
    owner.share_model("tiny", *tiny_model());
    EXPECT_NE(identity(), before);
    expect_right_answer(client);
  }
}

TEST_F(Ownership, ATensorThatWasDroppedCannotComeBackUnderTheSameIdentity) {
  Model head = *tiny_model();
  head.card.tasks = {Task::classify};
  create();
  EXPECT_THAT([&] { share(head); }, refused("would be lost"));
  EXPECT_THAT([&] { share(*tiny_model(), {aby3}); }, refused("would be lost"));
  owner.delete_collection("notes");

  const std::string first = identity();
  share(head);
  EXPECT_EQ(identity(), first);
  EXPECT_THAT([&] { share(*tiny_model()); }, bad_input("option `replace`"));

  owner.remove_model("tiny");
  share(head);
  const std::string second = identity();
  share(*tiny_model());
  EXPECT_EQ(identity(), second);
}

class Comparing : public testing::Test {
 protected:
  using Messages = std::vector<std::vector<std::byte>>;

  Comparing() { admin.share_model("tiny", *tiny_model()); }

  /// What parties 1 and 2 send party 0 meanwhile.
  std::array<Messages, kParties> view_of(const std::function<void()>& action) {
    std::array<Messages, kParties> view;
    for (const int from : {1, 2}) {
      parties.set_conduct(from, {.message = [&view, from](int, int to, std::size_t, auto& message) {
                            if (to == 0) view.at(from).push_back(message);
                          }});
    }
    action();
    for (const int from : {1, 2}) parties.set_conduct(from, {});
    return view;
  }

  InterposedCluster parties;
  Cluster admin{parties.path("admin.toml")};
};

TEST_F(Comparing, AStrangersGuessIsRefusedBeforeAnyMessage) {
  Cluster stranger(parties.path("owner.toml"));
  const auto guess = [&] {
    EXPECT_THAT([&] { stranger.share_model("tiny", *tiny_model()); },
                fails_with(ErrorKind::refused, "creator"));
  };
  EXPECT_THAT(view_of(guess), testing::Each(testing::IsEmpty()));
}

TEST_F(Comparing, NoTagOrProofRepeatsInAPartysView) {
  std::set<std::vector<std::byte>> seen;
  std::size_t count = 0;
  for (int round = 0; round < 2; ++round) {
    for (const Messages& messages : view_of([&] { admin.share_model("tiny", *tiny_model()); })) {
      for (const std::vector<std::byte>& message : messages) {
        if (message.size() != sizeof(Digest)) continue;
        seen.insert(message);
        ++count;
      }
    }
  }
  EXPECT_EQ(count, 8);  // In each round, a tag and a witness from each peer.
  EXPECT_EQ(seen.size(), count);
}

// Party 1 holds other weights than the upload. Party 0 puts its guess of the difference into its own share.
TEST_F(Comparing, ARightGuessOfTheDifferenceLooksLikeAWrongOne) {
  shift_component(parties.path("party1/data"), 1, 5);
  const auto pattern = [&] {
    const auto view = view_of([&] {
      EXPECT_THAT([&] { admin.share_model("tiny", *tiny_model(), {}, {masked}, {.replace = false}); },
                  fails_with(ErrorKind::bad_input, "option `replace`"));
    });
    // For each message, its size and whether both peers sent it.
    std::vector<std::pair<std::size_t, bool>> seen;
    for (const auto& message : view[1])
      seen.emplace_back(message.size(), std::ranges::count(view[2], message) > 0);
    for (const auto& message : view[2]) seen.emplace_back(message.size(), false);
    return seen;
  };
  const auto right = pattern();
  shift_component(parties.path("party0/data"), 0, 1);
  EXPECT_EQ(pattern(), right);
}

TEST_F(Comparing, AJudgeThatLacksTheProofIsNotBelieved) {
  const std::string before = admin.identify_model("tiny").sharing;
  parties.set_conduct(0, {.message = [](int, int, std::size_t, auto& message) {
                        if (message.size() == sizeof(Digest)) message[0] ^= std::byte{1};
                      }});
  EXPECT_THROW(admin.share_model("tiny", *tiny_model(), {}, {masked}, {.replace = false}), Error);
  parties.set_conduct(0, {});
  EXPECT_EQ(admin.identify_model("tiny").sharing, before);
}

}  // namespace
}  // namespace tercet::test
