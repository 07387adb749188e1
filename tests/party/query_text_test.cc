// What a party receives of the query of an `attention` release.

#include "tests/cluster/interposed_cluster.h"
#include "tests/party/privacy_cluster.h"

namespace tercet::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::Ne;
using testing::SizeIs;

class QueryText : public testing::Test {
 protected:
  QueryText() {
    admin_.share_model("tiny", *tiny_model());
    notes_ = admin_.create_collection({"notes", "tiny", {1e6, 1e-5}, {.tokens = 4, .embedding = true}});
    admin_.add_records(notes_, one_record(std::vector{5, 5, 5, 5}), {{keyed(5)}});
  }

  v1::ReleaseRequest received(int party, std::vector<std::int32_t> ids, const std::string& request_id,
                              bool is_public = false) {
    const auto seen = std::make_shared<v1::ReleaseRequest>();
    parties_.set_conduct(party, {.request = [seen](std::string_view method, const std::string& bytes) {
                           if (method == kReleaseMethod) seen->ParseFromString(bytes);
                         }});
    admin_.release(notes_,
                   {.statistic = privacy::Statistic::attention,
                    .promise = {1, 1e-5},
                    .clipping = {.clips = {1}},
                    .query_ids = std::move(ids),
                    .is_public = is_public},
                   request_id);
    return *seen;
  }

 private:
  InterposedCluster parties_;
  Cluster admin_{parties_.path("admin.toml")};
  RemoteCollection notes_;
};

TEST_F(QueryText, ShowsNeitherItsTokensNorItsLengthNorThatItRepeats) {
  for (int party = 0; party < kParties; ++party) {
    const v1::ReleaseRequest first = received(party, {7, 7}, concat("a", party));
    const v1::ReleaseRequest again = received(party, {7, 7}, concat("b", party));
    EXPECT_EQ(first.text().tokens(), received(party, {7, 7, 7}, "").text().tokens());
    ASSERT_THAT(first.query().query_ids(), SizeIs(8));
    EXPECT_THAT(first.query().query_ids(), Each(Ne(7)));
    EXPECT_NE(first.query().query_ids(0), again.query().query_ids(0));
    for (const v1::Component& component : first.text().input()) EXPECT_THAT(component.words(), Each(Ne(7)));
  }
}

// Answers that a release stored know their queries in this way.
TEST_F(QueryText, APublicOneIsNamedByItsTokens) {
  EXPECT_THAT(received(0, {7, 8}, "a", /*is_public=*/true).query().query_ids(), ElementsAre(7, 8));
}

}  // namespace
}  // namespace tercet::test
