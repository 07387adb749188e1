#include "client/local/local_models.h"

#include <gmock/gmock.h>

#include <atomic>

#include "api/privacy_wire.h"
#include "client/local/local_name.h"
#include "tests/cluster/interposed_cluster.h"

namespace tercet::test {
namespace {

TEST(LocalModels, ACheckpointThatChangedKeepsItsPolicyWhereverTheHandoverIsCut) {
  const std::filesystem::path checkpoint = source_folder() / "tests/data/tiny/bert-classifier";
  Model model = load_model(checkpoint);
  prove_plan(model);
  const LocalName name = local_name(checkpoint);
  const std::string earlier = name.place + "earlier";
  InterposedCluster parties;
  Cluster admin(parties.path("admin.toml"));
  const auto share = [&] {
    share_locally(admin, checkpoint, read_card(checkpoint), Protocol::masked, WeightKind::secret,
                  parties.path("notes"), Reporter({}));
  };
  share();

  constexpr int kSteps = 5;
  for (int cut = 0; cut < kSteps; ++cut) {
    admin.set_policy(name.full(), std::nullopt);
    admin.set_weakest_protocol(name.full(), Protocol::masked);
    admin.share_model(earlier, model);
    admin.set_policy(earlier, Policy{{1, 1e-5}, privacy::Promise{3, 1e-5}});
    admin.set_weakest_protocol(earlier, Protocol::aby3);

    for (int party = 0; party < kParties; ++party) {
      parties.set_conduct(party, {.call = [cut, steps = std::make_shared<std::atomic<int>>()](
                                              std::string_view method, const std::function<void()>& serve) {
                            const bool changes = method == kSetPolicyMethod ||
                                                 method == kSetWeakestProtocolMethod ||
                                                 method == kRemoveMethod;
                            if (changes && (*steps)++ >= cut) fail(ErrorKind::internal, "the power failed");
                            serve();
                          }});
    }
    EXPECT_THROW(share(), Error) << cut;
    for (int party = 0; party < kParties; ++party) parties.set_conduct(party, {});
    share();

    const PolicyStatus kept = admin.policy(name.full());
    EXPECT_TRUE(kept.policy) << cut;
    EXPECT_EQ(kept.weakest_protocol, Protocol::aby3) << cut;
    EXPECT_EQ(admin.list_models().size(), 1) << cut;
  }
}

TEST(LocalModels, SoundSharesAreUsedWithoutALookAtTheCollections) {
  const std::filesystem::path checkpoint = source_folder() / "tests/data/tiny/bert-classifier";
  InterposedCluster parties;
  Cluster admin(parties.path("admin.toml"));
  const auto share = [&] {
    share_locally(admin, checkpoint, read_card(checkpoint), Protocol::masked, WeightKind::secret,
                  parties.path("notes"), Reporter({}));
  };
  share();
  parties.set_conduct(0, {.call = [](std::string_view method, const std::function<void()>& serve) {
                        EXPECT_NE(method, kDescribeCollectionsMethod);
                        serve();
                      }});
  share();
}

TEST(LocalModels, SharesOfAnotherReadingAreReplacedUnlessACollectionUsesThem) {
  const std::filesystem::path checkpoint = source_folder() / "tests/data/tiny/bert-classifier";
  Model earlier = load_model(checkpoint);
  earlier.card.scoring = Scoring::identity;
  prove_plan(earlier);
  const std::string name = local_name(checkpoint).full();
  InterposedCluster parties;
  Cluster admin(parties.path("admin.toml"));
  const auto share = [&] {
    return share_locally(admin, checkpoint, read_card(checkpoint), Protocol::masked, WeightKind::secret,
                         parties.path("notes"), Reporter({}));
  };

  admin.share_model(name, earlier);
  EXPECT_EQ(share(), name);
  EXPECT_EQ(admin.open_model(name).card.scoring, Scoring::softmax);

  admin.share_model(name, earlier);
  admin.create_collection(
      {.name = "kept", .model = name, .budget = {1, 1e-5}, .layout = {.tokens = 8, .labels = true}});
  const std::string other = share();
  EXPECT_EQ(share(), other);
  EXPECT_EQ(admin.open_model(other).card.scoring, Scoring::softmax);
  EXPECT_EQ(admin.open_model(name).card.scoring, Scoring::identity);
}

}  // namespace
}  // namespace tercet::test
