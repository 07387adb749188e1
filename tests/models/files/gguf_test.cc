#include "models/gguf/gguf.h"

#include <gtest/gtest.h>

#include <numeric>

#include "core/digest.h"
#include "core/error.h"
#include "core/files.h"
#include "tests/support/errors.h"
#include "tests/support/gguf_builder.h"
#include "tests/support/paths.h"

namespace tercet {
namespace {

using test::GgufBuilder;
using testing::ElementsAre;
using testing::Pointee;

std::string bytes_of(const std::vector<float>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)};
}

class GgufTest : public testing::Test {
 protected:
  void expect_refusal(const std::string& content, const std::string& text) const {
    const auto read_all = [path = folder_.write("model.gguf", content)] {
      const Gguf file(path);
      for (const std::string& name : file.names()) EXPECT_FALSE(file.read(name).empty());
    };
    EXPECT_THAT(read_all, test::fails_with(ErrorKind::bad_input, text));
  }

  template <class Number>
  [[nodiscard]] std::string sample_with(std::size_t offset, Number value) const {
    return std::string(sample_).replace(offset, sizeof value, GgufBuilder::bytes_of(value));
  }

  const test::TemporaryFolder folder_;
  /// Written by scripts/make_gguf_cases.py.
  const std::filesystem::path path_ = test::source_folder() / "tests/data/reference/types.gguf";
  const std::string sample_ = read_file(path_);
};

TEST_F(GgufTest, EveryTensorTypeGivesTheBitsOfTheGgufPackage) {
  const Gguf file(path_);
  ASSERT_THAT(file.names(),
              ElementsAre("BF16", "F16", "F32", "IQ4_NL", "IQ4_XS", "Q2_K", "Q3_K", "Q4_0", "Q4_1", "Q4_K",
                          "Q5_0", "Q5_1", "Q5_K", "Q6_K", "Q8_0", "TQ1_0", "TQ2_0"));
  for (const std::string& name : file.names()) {
    EXPECT_THAT(file.find<std::string>("sha256." + name),
                Pointee(to_hex(Sha256().add(bytes_of(file.read(name))).finish())));
    const bool long_blocks = name.ends_with('K') || name.ends_with("XS") || name.starts_with("TQ");
    EXPECT_THAT(file.shape(name), ElementsAre(2, long_blocks ? 768 : 128));
  }
}

TEST_F(GgufTest, SettingsOfEveryTypeAreWidened) {
  const Gguf file(folder_.write("version-2.gguf", sample_with(4, 2)));
  for (const int bits : {8, 16, 32, 64}) {
    EXPECT_THAT(file.find<std::int64_t>(concat("int", bits)), Pointee(-bits));
    EXPECT_THAT(file.find<std::int64_t>(concat("uint", bits)),
                Pointee(INT64_MAX >> (63 - std::min(bits, 63))));
  }
  EXPECT_THAT(file.find<double>("float32"), Pointee(0.5));
  EXPECT_THAT(file.find<double>("float64"), Pointee(0.1));
  EXPECT_THAT(file.find<bool>("bool"), Pointee(true));
  EXPECT_THAT(file.find<std::vector<std::int64_t>>("integers"), Pointee(ElementsAre(1, -2)));
  EXPECT_THAT(file.find<std::vector<double>>("floats"), Pointee(ElementsAre(0.25)));
  EXPECT_THAT(file.find<std::vector<std::string>>("texts"), Pointee(ElementsAre("", "\u00e9")));
  EXPECT_EQ(file.find<bool>("absent"), nullptr);
  EXPECT_THAT([&] { return file.find<double>("bool"); },
              test::fails_with(ErrorKind::bad_input, "bool has the wrong type"));
}

TEST_F(GgufTest, ReadsATensorLargerThanItsBuffer) {
  std::vector<float> values(150'001);
  std::iota(values.begin(), values.end(), 0.0F);
  const std::string content = GgufBuilder().tensor("w", {values.size()}, 0, 0).file(bytes_of(values));
  EXPECT_EQ(Gguf(folder_.write("model.gguf", content)).read("w"), values);
}

TEST_F(GgufTest, AFileCutAnywhereSaysSo) {
  for (std::size_t size = 0; size + 64 < sample_.size(); size += size < 64 ? 1 : 37) {
    expect_refusal(sample_.substr(0, size), "is cut off");
  }
}

TEST_F(GgufTest, OtherKindsOfFileAreExplained) {
  expect_refusal("<!doctype html>", "starts with \"<!do\"");
  expect_refusal("version https://git-lfs.github.com/spec/v1\n", "git lfs pull");
  expect_refusal(sample_with(4, 1), "version 1 of GGUF");
  expect_refusal(sample_with(4, 3 << 24), "big-endian");
  expect_refusal(GgufBuilder().set("split.count", 3).file(), "one of 3 parts");
  expect_refusal(GgufBuilder().tensor("w", {256}, 21, 0).file(), "such as Q3_K_M.");
  expect_refusal(
      GgufBuilder().tensor("w", {256}, 16, 0).file(),
      "tensor w has the type IQ2_XXS (16), which is not supported (supported: F32, F16, BF16, Q4_0");
  expect_refusal(GgufBuilder().tensor("w", {256}, 99, 0).file(), "tensor w has the unknown type 99");
}

TEST_F(GgufTest, InconsistentFilesAreRefused) {
  const std::uint64_t huge = std::uint64_t{1} << 60;
  expect_refusal(sample_with(8, huge), concat("claims ", huge, " tensors"));
  expect_refusal(sample_with(16, huge), concat("claims ", huge, " settings"));
  expect_refusal(sample_with(24, huge), "bytes of text");
  expect_refusal(sample_with(sample_.find("integers") + 16, huge), "entries in a list");
  expect_refusal(sample_with(sample_.find("integers") + 12, 9), "list of lists");
  expect_refusal(sample_with(sample_.find("integers") + 8, 13), "integers has the unknown type 13");
  expect_refusal(sample_with(8, 16), "its header accounts for");
  expect_refusal(GgufBuilder().set("a", 1).set("a", 2).file(), "the setting a twice");
  expect_refusal(GgufBuilder().set("general.alignment", 0).file(), "alignment is 0");

  const std::string data(128, '\0');
  const auto second = [&](const char* name, const std::vector<std::uint64_t>& shape, int type, int offset) {
    return GgufBuilder().tensor("a", {16}, 0, 0).tensor(name, shape, type, offset).file(data);
  };
  expect_refusal(second("a", {16}, 0, 64), "the tensor a twice");
  expect_refusal(second("b", {16}, 0, 32), "tensor b overlaps tensor a");
  expect_refusal(second("b", {8}, 0, 96), "tensor b has the offset 96, but 64 follows tensor a");
  expect_refusal(second("b", {16}, 0, -32), "tensor b has the offset");
  expect_refusal(second("b", {16, 2}, 8, 64), "rows of 16 values, but Q8_0 has blocks of 32");
  expect_refusal(second("b", {1 << 30, 1 << 30, 1 << 30}, 0, 64), "too large");
  expect_refusal(second("b", {1, 1, 1, 1, 16}, 0, 64), "5 dimensions");
  expect_refusal(GgufBuilder().tensor("w", {32}, 8, 0).file(std::string(34, '\x7c')),
                 "w holds NaN or infinity");
}

TEST_F(GgufTest, ADamagedHeaderIsRefusedOrHarmless) {
  for (std::size_t at = 0; at < sample_.rfind("TQ2_0") + 37; ++at) {
    try {
      const Gguf file(folder_.write("model.gguf", sample_with(at, static_cast<char>(~sample_[at]))));
      for (const std::string& name : file.names()) EXPECT_LE(file.read(name).size(), 1536);
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), ErrorKind::bad_input) << at << ": " << error.what();
    }
  }
}

TEST_F(GgufTest, QuantisedStoriesStayCloseToTheirFloats) {
  if (!std::filesystem::exists(test::data_folder())) GTEST_SKIP() << test::data_folder() << " is absent";
  const Gguf original(test::data_folder() / "stories260K.gguf");
  for (const auto& [type, tolerance] : {std::pair{"Q4_0", 0.15}, {"Q5_1", 0.06}, {"Q8_0", 0.01}}) {
    const Gguf file(test::data_folder() / concat("stories260K-", type, ".gguf"));
    ASSERT_EQ(file.names(), original.names());
    for (const std::string& name : file.names()) {
      const std::vector<float> exact = original.read(name);
      const std::vector<float> found = file.read(name);
      ASSERT_EQ(found.size(), exact.size());
      double error = 0;
      for (std::size_t i = 0; i < exact.size(); ++i) error += (found[i] - exact[i]) * (found[i] - exact[i]);
      EXPECT_LE(error,
                tolerance * tolerance * std::inner_product(exact.begin(), exact.end(), exact.begin(), 0.0))
          << type << " " << name;
    }
  }
}

}  // namespace
}  // namespace tercet
