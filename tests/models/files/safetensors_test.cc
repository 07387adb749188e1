#include "models/checkpoint/safetensors.h"

#include <gtest/gtest.h>

#include <cstdint>
#include <limits>

#include "core/error.h"
#include "core/files.h"
#include "tests/support/errors.h"
#include "tests/support/paths.h"

namespace tercet {
namespace {

using testing::ElementsAre;

template <class T>
std::string bytes_of(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

std::string file_of(const std::string& header, const std::string& data) {
  return bytes_of<std::uint64_t>({header.size()}) + header + data;
}

std::string entry(const char* name, const char* type, const std::string& shape, const std::string& offsets) {
  return concat('"', name, R"(":{"dtype":")", type, R"(","shape":[)", shape, R"(],"data_offsets":[)", offsets,
                "]}");
}

template <class T>
std::string one_tensor(const char* name, const char* type, const std::vector<T>& values) {
  const std::string data = bytes_of(values);
  return file_of("{" + entry(name, type, concat(values.size()), concat("0,", data.size())) + "}", data);
}

class SafetensorsTest : public testing::Test {
 protected:
  std::vector<float> read(const std::string& content) {
    folder_.write("model.safetensors", content);
    return Safetensors(folder_.path()).read("w");
  }

  void expect_refusal(const std::string& text) {
    EXPECT_THAT([&] { return Safetensors(folder_.path()).read("w"); },
                test::fails_with(ErrorKind::bad_input, text));
  }

  void expect_refusal(const std::string& content, const std::string& text) {
    folder_.write("model.safetensors", content);
    expect_refusal(text);
  }

  test::TemporaryFolder folder_;
};

TEST_F(SafetensorsTest, ReadsEachFloatType) {
  EXPECT_THAT(read(one_tensor<float>("w", "F32", {1.5F, -3e38F})), ElementsAre(1.5F, -3e38F));
  EXPECT_THAT(read(one_tensor<double>("w", "F64", {0.1, -2})), ElementsAre(0.1F, -2));
  EXPECT_THAT(read(one_tensor<std::uint16_t>("w", "BF16", {0x3f80, 0xc049})), ElementsAre(1, -3.140625F));
  EXPECT_THAT(read(one_tensor<std::uint16_t>("w", "F16", {0x3c00, 0xc100, 0x7bff, 0x0001, 0x83ff, 0})),
              ElementsAre(1, -2.5F, 65504, 0x1p-24F, -1023 * 0x1p-24F, 0));
}

TEST_F(SafetensorsTest, ConvertsLongTensors) {
  std::vector<double> values(100'003);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<double>(i);
  EXPECT_EQ(read(one_tensor("w", "F64", values)), std::vector<float>(values.begin(), values.end()));
}

TEST_F(SafetensorsTest, ListsOtherTypesAndReadsUnalignedNeighbours) {
  const std::string header =
      concat(R"({"__metadata__":{"format":"pt"},)", entry("flag", "U8", "", "0,1"), ",",
             entry("none", "F32", "0,3", "1,1"), ",", entry("w", "F32", "1,2", "1,9"), "}");
  EXPECT_THAT(read(file_of(header, "x" + bytes_of<float>({1, 2}))), ElementsAre(1, 2));
  const Safetensors tensors(folder_.path());
  EXPECT_THAT(tensors.names(), ElementsAre("flag", "none", "w"));
  EXPECT_THAT(tensors.shape("w"), ElementsAre(1, 2));
  EXPECT_TRUE(tensors.read("none").empty());
  EXPECT_THAT([&] { return tensors.read("flag"); }, test::fails_with(ErrorKind::bad_input, "the type U8"));
  EXPECT_THAT([&] { return tensors.shape("v"); }, test::fails_with(ErrorKind::bad_input, "no tensor v"));
}

TEST_F(SafetensorsTest, RefusesValuesThatAreNotFinite) {
  expect_refusal(one_tensor<float>("w", "F32", {0, std::numeric_limits<float>::quiet_NaN()}),
                 "NaN or infinity");
  expect_refusal(one_tensor<std::uint16_t>("w", "F16", {0xfc00}), "NaN or infinity");
  expect_refusal(one_tensor<std::uint16_t>("w", "BF16", {0x7f80}), "NaN or infinity");
  expect_refusal(one_tensor<double>("w", "F64", {1e300}), "NaN or infinity");
}

TEST_F(SafetensorsTest, ReadsShards) {
  folder_.write("model.safetensors.index.json", R"({"weight_map": {"v": "one", "w": "two"}})");
  folder_.write("one", one_tensor<float>("v", "F32", {1}));
  expect_refusal("lacks the shard two");
  folder_.write("two", one_tensor<float>("x", "F32", {2}));
  expect_refusal("lacks the tensor w");
  folder_.write("two", one_tensor<float>("w", "F32", {2}));
  const Safetensors tensors(folder_.path());
  EXPECT_THAT(tensors.read("v"), ElementsAre(1));
  EXPECT_THAT(tensors.read("w"), ElementsAre(2));
  folder_.write("model.safetensors.index.json", R"({"weight_map": {"w": "../two"}})");
  expect_refusal("outside its folder");
}

TEST_F(SafetensorsTest, SaysThatAFileIsCutOffWhereverItEnds) {
  const std::string whole =
      read_file(test::source_folder() / "tests/data/tiny/bert-tagger/model.safetensors");
  for (const std::size_t size : {0, 5, 8, 100}) expect_refusal(whole.substr(0, size), "is cut off");
  expect_refusal(whole.substr(0, whole.size() - 1),
                 concat("cut off: expected ", whole.size(), " bytes, found ", whole.size() - 1));
}

TEST_F(SafetensorsTest, RefusesImpossibleHeaders) {
  const auto with = [](const std::string& entries) {
    return file_of("{" + entries + "}", std::string(16, '\0'));
  };
  expect_refusal("<!DOCTYPE html><html>", "claims a header of");
  expect_refusal(file_of("[]", ""), "not a JSON object");
  expect_refusal(with("\"w\":"), "is malformed");
  expect_refusal(with("\"w\":{}"), "dtype");
  expect_refusal(with(entry("w", "F32", "4294967296,4294967296", "0,0")), "too large");
  expect_refusal(with(entry("w", "F32", "4611686018427387904", "0,0")), "has 0 bytes for");
  expect_refusal(with(entry("w", "F32", "-1", "0,4")), "not a list of sizes");
  expect_refusal(with(entry("w", "F32", "1", "8,4")), "impossible offsets");
  expect_refusal(with(entry("w", "F32", "1", "18446744073709551611,18446744073709551615")),
                 "impossible offsets");
  expect_refusal(with(entry("v", "F32", "2", "0,8") + "," + entry("w", "F32", "2", "4,12")), "overlap");
}

TEST_F(SafetensorsTest, ExplainsFoldersWithoutUsableWeights) {
  expect_refusal("has no weights");
  folder_.write("pytorch_model.bin", "");
  expect_refusal("convert it to safetensors");
  expect_refusal("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "git lfs pull");
}

}  // namespace
}  // namespace tercet
