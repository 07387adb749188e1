// When a model that is shared again keeps its identity, and what the parties see as they compare.

#include "api/access.pb.h"
#include "api/methods.h"
#include "client/cluster/calls.h"
#include "party/store/store.h"
#include "party/upkeep/tensor_stream.h"
#include "tests/cluster/interposed_cluster.h"
#include "tests/party/privacy_cluster.h"

namespace tercet::test {
namespace {

namespace fs = std::filesystem;
using enum Protocol;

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

class ModelIdentity : public PrivacyCluster {
 protected:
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
      const auto keep = [&](v1::ModelPart part) {
        if (part.has_words()) {  // A part may end within a word.
          upload.emplace_back().set_words(part.words().substr(0, 3));
          part.mutable_words()->erase(0, 3);
        }
        upload.push_back(std::move(part));
      };
      Modulus current = Modulus::ring;
      upkeep::each_tensor(file->header(), card_from_json(card), parts,
                          [&](Modulus modulus, TensorShare tensor) {
                            if (std::exchange(current, modulus) != modulus)
                              upload.emplace_back().set_next_scheme(scheme_name(modulus));
                            if (modulus == scheme && altered.contains(party))
                              tensor.share.at(1 - party).words.at(0) ^= 1;
                            digest.add(tensor.share[0]);
                            write_tensor(tensor, keep);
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

  /// Adds `amount` to the first two weights, at the two parties that hold words.
  void shift_weights(std::uint64_t amount) {
    restart([&] {
      for (const int party : {0, 1}) shift_component(data(party), party, amount);
    });
  }
};

TEST_F(ModelIdentity, AnIdentityOutlastsOtherSchemesAndOneLostShare) {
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

TEST_F(ModelIdentity, AStoredCollectionTakesNoOtherModelWithItsCard) {
  create();
  forget_creators();
  for (int party = 0; party < kParties; ++party) fs::remove(parties.share_file(party));
  owner.share_model("tiny", *tiny_model());
  EXPECT_THAT([&] { add(contributor, {5}); }, refused("no longer the one"));
}

TEST_F(ModelIdentity, SharesThatDoNotFitTogetherReplaceNothing) {
  share(*tiny_model(), {masked, bgw});
  share_altered(Modulus::ring, {});
  const std::string before = client.identify_model("tiny").sharing;
  for (const int party : {0, 1})
    EXPECT_THAT([&] { share_altered(Modulus::ring, {party}); }, bad_input("do not fit together"));
  EXPECT_THAT([&] { share_altered(Modulus::ring, {0, 1}); }, bad_input("different weights"));
  EXPECT_EQ(client.identify_model("tiny").sharing, before);
  expect_right_answer(client);
}

TEST_F(ModelIdentity, AnUploadWithoutItsSealReplacesNothing) {
  const std::string before = client.identify_model("tiny").sharing;
  EXPECT_THAT([&] { share_altered(Modulus::ring, {}, /*is_sealed=*/false); }, bad_input("without its seal"));
  EXPECT_EQ(client.identify_model("tiny").sharing, before);
  expect_right_answer(client);
}

TEST_F(ModelIdentity, AnUploadThatIsCutOffLeavesItsNameFree) {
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

TEST_F(ModelIdentity, NoIdentityIsKeptWhileThePartiesHoldDifferentSharings) {
  const fs::path earlier = parties.path("earlier.shares");
  fs::copy_file(parties.share_file(2), earlier);
  share(*tiny_model());
  restart([&] { fs::rename(earlier, parties.share_file(2)); });
  EXPECT_THAT([&] { share(*tiny_model()); }, bad_input("option `replace`"));
}

TEST_F(ModelIdentity, TheLowestBitOrTheHighestMakesAnotherModel) {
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

TEST_F(ModelIdentity, ATensorThatWasDroppedCannotComeBackUnderTheSameIdentity) {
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
