// A model with public weights, from its upload to its recovery.

#include "party/store/store.h"
#include "party/upkeep/tensor_stream.h"
#include "tests/stored/samples.h"
#include "tests/upkeep/upkeep_cluster.h"

namespace tercet::test {
namespace {

using enum Protocol;

class PublicModel : public UpkeepCluster {
 protected:
  PublicModel() { prove_plan(model, WeightKind::published); }

  void share(bool replace = false) {
    owner.share_model("open", model, {}, {masked, aby3, bgw}, {.replace = replace});
  }

  [[nodiscard]] std::vector<float> logits(Protocol protocol) const {
    return client.run(client.open_model("open", protocol), Task::classify, batch_of({5})).outputs;
  }

  Model model = *tiny_model();
};

TEST_F(PublicModel, ServesEveryProtocolFromOneCopyAndIsRecovered) {
  share();
  const std::string identity = client.identify_model("open").origin;
  const std::vector<float> exact = logits(aby3);
  EXPECT_THAT(logits(masked), testing::Pointwise(testing::FloatNear(0.02), exact));
  share();
  for (const int lost : {0, 2}) {
    wipe(lost);
    EXPECT_EQ(recover(lost), "");
    EXPECT_EQ(logits(bgw), exact);
  }
  EXPECT_EQ(client.identify_model("open").origin, identity);
}

TEST_F(PublicModel, AsItWasStoredWithCardVersionFive) {
  for (int party = 0; party < kParties; ++party) {
    restart_party(party, [&] {
      std::filesystem::copy(stored(concat("version-5-public-party", party, ".shares")),
                            data(party) / "replicated-z64/open.shares");
    });
  }
  const Cluster admin(parties.path("admin.toml"));
  const std::vector<float> expected =
      client.run(client.open_model("tiny"), Task::classify, batch_of({5})).outputs;
  for (const Protocol protocol : {masked, bgw}) {
    const RemoteModel open = admin.open_model("open", protocol);
    EXPECT_TRUE(open.card.plan.has_public_weights());
    EXPECT_THAT(admin.run(open, Task::classify, batch_of({5})).outputs,
                testing::Pointwise(testing::FloatNear(0.02), expected));
  }
}

TEST_F(PublicModel, TakesTheNameOfTheOtherKindOnlyWithLeave) {
  EXPECT_THAT([&] { owner.share_model("tiny", model, {}, {masked}, {.replace = false}); },
              bad_input("has secret weights"));
  share();
  EXPECT_THAT([&] { owner.share_model("open", *tiny_model(), {}, {masked}, {.replace = false}); },
              bad_input("has public weights"));
}

TEST_F(PublicModel, AnOwnerCannotSendOtherWeightsThanItsCardNames) {
  model.weights.at("layer.0.attention.query.weight").values[0] += 0.01F;
  EXPECT_THAT([&] { share(); }, bad_input("does not have the digest"));
  EXPECT_FALSE(client.has_model("open"));
}

TEST_F(PublicModel, AlteredWeightsAreNeitherRunNorPassedOn) {
  share();
  restart_party(1, [&] {
    Store store(data(1), 1);
    const std::shared_ptr<const ShareFile> file = store.find("open");
    const PartSource parts = file->parts();
    const std::string card = read_card_json(file->header(), parts);
    upkeep::TensorWriter writer(store, file->header(), card);
    const auto alter = [&](Modulus modulus, TensorShare tensor) {
      std::vector<Word> words = *tensor.clear;
      words.back() ^= 1;
      tensor.clear = std::make_shared<std::vector<Word>>(words);
      writer.write(modulus, tensor);
    };
    store.commit(*writer.finish(upkeep::each_tensor(file->header(), card_from_json(card), parts, alter)));
  });
  const auto names_the_digest = testing::ThrowsMessage<Error>(testing::HasSubstr("does not have the digest"));
  EXPECT_THAT([&] { return logits(masked); }, names_the_digest);
  wipe(0);
  EXPECT_THAT([&] { recover(0); }, names_the_digest);
}

}  // namespace
}  // namespace tercet::test
