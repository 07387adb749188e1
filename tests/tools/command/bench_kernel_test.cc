#include "tests/client/command_test.h"

namespace tercet::test {
namespace {

using BenchKernel = CommandTest;

TEST_F(BenchKernel, RatesEachShapeBesideTheLimitsOfTheCpu) {
  const Words bench = {"bench", "kernel", "--device", "cpu", "--shape", "19x111x7"};
  const std::vector<json> rows = results(bench + Words{"--shape", "1x1x1", "--bits", "43"});
  ASSERT_EQ(rows.size(), 2);
  EXPECT_EQ(rows[1].at("shape"), "1x1x1");
  const json& row = rows[0];
  EXPECT_EQ(row.at("bits"), 43);
  EXPECT_NEAR(row.at("products_per_second").get<double>() * row.at("seconds").get<double>(), 19 * 111 * 7, 1);
  EXPECT_LE(row.at("min_seconds"), row.at("seconds"));
  EXPECT_GT(row.at("limit_products_per_second"), 0);
  EXPECT_GT(row.at("copy_bytes_per_second"), 0);
  EXPECT_FALSE(row.contains("cublas_seconds"));
  EXPECT_THAT(tercet(bench + Words{"--bits", "1"}).out,
              testing::ContainsRegex("of multiply limit\n19x111x7 "));
}

TEST_F(BenchKernel, ChecksAndRatesTheFieldsProduct) {
  const Words bench = {"bench", "kernel", "--device", "cpu", "--shape", "19x111x7", "--field"};
  const json row = results(bench).at(0);
  EXPECT_EQ(row.at("field"), true);
  EXPECT_GT(row.at("products_per_second"), 0);
  EXPECT_FALSE(row.contains("limit_products_per_second"));
  expect_failure(2, bench + Words{"--bits", "61"}, "--field");
}

TEST_F(BenchKernel, NamesWhatIsWrong) {
  for (const char* shape :
       {"128x768", "1x2x3x4", "1x2x3x", "1x0x3", "1x-2x3", "1x2.5x3", "1x1x99999999999999999999"})
    expect_failure(2, {"bench", "kernel", "--shape", shape}, "such as 128x768x3072");
  expect_failure(2, {"bench", "kernel", "--shape", "4294967296x4294967296x1"}, "smaller");
  expect_failure(2, {"bench", "kernel", "--bits", "65"}, "--bits");
  expect_failure(2, {"bench", "kernel", "--bits", "0"}, "--bits");
}

}  // namespace
}  // namespace tercet::test
