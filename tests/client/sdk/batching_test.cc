#include "client/encode/batching.h"

#include <gmock/gmock.h>

namespace tercet {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;

std::vector<std::vector<Token>> records_of(const std::vector<std::size_t>& lengths) {
  std::vector<std::vector<Token>> records;
  records.reserve(lengths.size());
  for (const std::size_t length : lengths) records.emplace_back(length);
  return records;
}

TEST(Batching, EachLengthGoesToTheLeastBucketThatHoldsIt) {
  int length = 1;
  for (const int bucket : {16, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1000}) {
    for (; length <= bucket; ++length) ASSERT_EQ(bucket_for(length, 1000), bucket) << length;
  }
  EXPECT_EQ(bucket_for(3, 10), 10);
}

TEST(Batching, RequestsKeepToOneBucketAndToTheLimit) {
  EXPECT_THAT(plan_requests(records_of({100, 5, 20, 16, 1, 99}), {.max_tokens = 512, .batch_tokens = 40}),
              ElementsAre(FieldsAre(16, ElementsAre(1, 3)), FieldsAre(16, ElementsAre(4)),
                          FieldsAre(32, ElementsAre(2)), FieldsAre(128, ElementsAre(0)),
                          FieldsAre(128, ElementsAre(5))));
}

TEST(Batching, WithOneLengthTheRequestsDoNotDependOnTheRecords) {
  for (const auto& records : {records_of({1, 2, 3}), records_of({50, 17, 33})}) {
    EXPECT_THAT(plan_requests(records, {.max_tokens = 512, .pad_to = 50, .batch_tokens = 100}),
                ElementsAre(FieldsAre(50, ElementsAre(0, 1)), FieldsAre(50, ElementsAre(2))));
  }
}

TEST(Batching, PadsIdsAndTypes) {
  const std::vector<std::vector<Token>> records = {
      {{.id = 7}}, {{.id = 1}}, {{.id = 8}, {.id = 9, .type_id = 1}}};
  EXPECT_THAT(
      pad_batch(records, {.tokens = 3, .records = {2, 0}}),
      FieldsAre(2, 3, ElementsAre(8, 9, 0, 7, 0, 0), ElementsAre(0, 1, 0, 0, 0, 0), ElementsAre(2, 1), 0));
}

}  // namespace
}  // namespace tercet
