#include <gtest/gtest.h>

#include "client/local/local_name.h"
#include "core/error.h"
#include "core/files.h"
#include "models/gguf/file_names.h"
#include "models/gguf/gguf.h"
#include "models/model.h"
#include "tests/support/errors.h"
#include "tests/support/gguf_builder.h"
#include "tests/support/paths.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;
using test::GgufBuilder;

/// The parts that scripts/make_gguf_cases.py has llama.cpp make of a tiny model.
class GgufParts : public testing::Test {
 protected:
  GgufParts() { fs::copy(test::source_folder() / "tests/data/reference/split", folder_.path()); }

  [[nodiscard]] fs::path part(int number) const {
    return folder_.path() / concat("qwen2-0000", number, "-of-00003.gguf");
  }

  void replace(int number, const std::string& content) const { folder_.write(part(number), content); }

  /// A third part with one tensor.
  static std::string third(const std::string& tensor, int parts = 3, int tensors = 26) {
    return GgufBuilder()
        .set("split.no", 2)
        .set("split.count", parts)
        .set("split.tensors.count", tensors)
        .tensor(tensor, {8}, 0, 0)
        .file(std::string(32, '\0'));
  }

  void expect_refusal(const std::string& text) const {
    EXPECT_THAT([&] { return load_model(part(1)); }, test::fails_with(ErrorKind::bad_input, text));
  }

  const test::TemporaryFolder folder_;
  const fs::path whole_ = test::source_folder() / "tests/data/tiny/qwen2.gguf";
};

TEST_F(GgufParts, AnyPartGivesTheWholeModel) {
  const Gguf whole(whole_);
  for (const int number : {1, 3}) {
    const Gguf split(part(number));
    ASSERT_EQ(split.names(), whole.names());
    for (const std::string& name : whole.names()) EXPECT_EQ(split.read(name), whole.read(name)) << name;
    EXPECT_EQ(card_to_json(read_card(part(number))), card_to_json(read_card(whole_)));
  }
}

TEST_F(GgufParts, AMissingOrCutPartIsNamed) {
  fs::resize_file(part(3), fs::file_size(part(3)) - 100);
  expect_refusal(part(3).string() + " is cut off");
  fs::remove(part(2));
  expect_refusal(part(2).string() + " is missing");
}

TEST_F(GgufParts, AForeignPartIsNamed) {
  const std::string stranger = part(3).string() + " does not belong with ";
  const std::string first = "qwen2-00001-of-00003.gguf: ";
  replace(3, read_file(whole_));
  expect_refusal(stranger + first + "it is no part of a split model");
  replace(3, read_file(part(2)));
  expect_refusal(part(3).string() + " is in truth part 2 of 3");
  replace(3, third("w", 4));
  expect_refusal(part(3).string() + " is in truth part 3 of 4");
  replace(3, third("w", 3, 30));
  expect_refusal(stranger + first + "its model has 30 tensors, not 26");
  replace(3, third("token_embd.weight"));
  expect_refusal(stranger + first + "both have the tensor token_embd.weight");
  replace(3, third("w"));
  expect_refusal("10 (qwen2-00002-of-00003.gguf), 1 (qwen2-00003-of-00003.gguf)");
}

TEST_F(GgufParts, ATensorOfAnotherShapeNamesItsPart) {
  std::string content = read_file(part(2));
  const std::string name = "ffn_down.weight";
  const std::size_t shape = content.find(name) + name.size() + 4;
  std::swap_ranges(&content[shape], &content[shape + 8], &content[shape + 8]);
  replace(2, content);
  expect_refusal(concat(name, " in ", part(2).string(), " has shape"));
}

TEST_F(GgufParts, ARenamedPartIsExplained) {
  const fs::path renamed = folder_.write("model.gguf", read_file(part(1)));
  EXPECT_THAT([&] { return read_card(renamed); },
              test::fails_with(ErrorKind::bad_input, "NAME-00001-of-00003.gguf"));
}

TEST_F(GgufParts, AChangeToAnyPartIsAChangeOfTheModel) {
  const std::string name = local_name(part(1)).full();
  const std::string digest = checkpoint_digest(part(1));
  replace(3, third("w"));
  EXPECT_NE(local_name(part(1)).full(), name);
  EXPECT_NE(checkpoint_digest(part(1)), digest);
}

std::string chosen(const std::set<std::string>& files, const std::string& tag) {
  return gguf::choose_model(gguf::models_among(files), tag).value_or("none");
}

TEST(GgufNames, ATagNamesOneQuantisationHoweverPublishersSpellIt) {
  const std::set<std::string> files = {"M-8B-BF16.gguf",
                                       "m-8b-fp16.gguf",
                                       "M-8B-IQ4_XS.gguf",
                                       "M-8B.Q2_K.gguf",
                                       "M-8B-Q2_K_L.gguf",
                                       "M-8B-Q4_0.gguf",
                                       "M-8B-Q4_0_4_4.gguf",
                                       "M-8B-Q4_K_M.gguf",
                                       "M-8B-UD-Q4_K_M.gguf",
                                       "M-8B-UD-Q5_K_XL.gguf",
                                       "m_8b_q5_0.gguf",
                                       "m_8b_q5_0-00001-of-00002.gguf",
                                       "m_8b_q5_0-00002-of-00002.gguf",
                                       "Q6_K/model-00002-of-00002.gguf",
                                       "M-F16-Q8_0/M-F16-Q8_0-00001-of-00003.gguf",
                                       "M-Q3_K_S-imatrix.gguf",
                                       "imatrix.gguf",
                                       "mmproj-F32.gguf",
                                       "._M-8B-Q4_0.gguf",
                                       "../M-Q4_1.gguf",
                                       "README.md"};
  const std::pair<const char*, const char*> cases[] = {
      {"", "M-8B-Q4_K_M.gguf"},
      {"q4_k_m", "M-8B-Q4_K_M.gguf"},
      {"UD-Q4_K_M", "M-8B-UD-Q4_K_M.gguf"},
      {"Q5_K_XL", "M-8B-UD-Q5_K_XL.gguf"},
      {"F16", "m-8b-fp16.gguf"},
      {"bf16", "M-8B-BF16.gguf"},
      {"Q2_K", "M-8B.Q2_K.gguf"},
      {"Q4_0", "M-8B-Q4_0.gguf"},
      {"Q5_0", "m_8b_q5_0.gguf"},
      {"Q6_K", "Q6_K/model-00001-of-00002.gguf"},
      {"Q8_0", "M-F16-Q8_0/M-F16-Q8_0-00001-of-00003.gguf"},
      {"Q3_K_S", "M-Q3_K_S-imatrix.gguf"},
      {"M-8B-IQ4_XS.gguf", "M-8B-IQ4_XS.gguf"},
      {"model-00002-of-00002.gguf", "Q6_K/model-00001-of-00002.gguf"},
      {"Q4_XS", "none"},
      {"K_M", "none"},
      {"F32", "none"},
      {"Q4_1", "none"},
      {"Q4_0.gguf", "none"}};
  for (const auto& [tag, file] : cases) EXPECT_EQ(chosen(files, tag), file) << tag;
  EXPECT_EQ(gguf::list_tags(gguf::models_among(files)),
            "BF16, F16, IQ4_XS, Q2_K, Q2_K_L, Q3_K_S, Q4_0, Q4_0_4_4, Q4_K_M, Q5_0, Q6_K, Q8_0, UD-Q4_K_M, "
            "UD-Q5_K_XL");
}

TEST(GgufNames, NoChoiceIsGuessed) {
  const std::set<std::string> two = {"m-1b-Q4_K_M.gguf", "m-3b-Q4_K_M.gguf", "m-3b-Q8_0.gguf"};
  EXPECT_EQ(chosen(two, ""), "none");
  EXPECT_EQ(chosen(two, "Q4_K_M"), "none");
  EXPECT_EQ(chosen(two, "3B-Q4_K_M"), "m-3b-Q4_K_M.gguf");
  EXPECT_EQ(gguf::list_tags(two), "Q8_0, m-1b-Q4_K_M.gguf, m-3b-Q4_K_M.gguf");
  EXPECT_EQ(chosen({"m-F16.gguf", "m-Q8_0.gguf"}, ""), "m-Q8_0.gguf");
  EXPECT_EQ(chosen({"m-F16.gguf", "m-Q2_K.gguf"}, ""), "none");
  EXPECT_EQ(chosen({"m.gguf", "mmproj.gguf"}, ""), "m.gguf");
}

}  // namespace
}  // namespace tercet
