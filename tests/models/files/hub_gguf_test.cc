#include "client/checkpoint.h"
#include "models/gguf/file_names.h"
#include "tests/models/files/mock_hub.h"
#include "tests/support/gguf_builder.h"

namespace tercet::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;

/// A repository of GGUF files alone, one of them split in a folder.
class GgufHubTest : public HubTest {
 protected:
  GgufHubTest() {
    const fs::path data = source_folder() / "tests/data";
    lists_ = true;
    files_ = {{".gitattributes", "rules"},
              {"m-Q4_K_M.gguf", read_file(data / "tiny/llama3.gguf")},
              {"m-F16.gguf", read_file(data / "tiny/qwen3.gguf")},
              {"mmproj-F16.gguf", "unused"}};
    const std::vector<std::string> samples =
        gguf::part_names(data / "reference/split/qwen2-00001-of-00003.gguf");
    for (std::size_t i = 0; i < parts_.size(); ++i) files_[parts_[i]] = read_file(samples[i]);
  }

  const std::vector<std::string> parts_ = gguf::part_names("Q8_0/m-Q8_0-00001-of-00003.gguf");
};

TEST_F(GgufHubTest, FetchesOnlyTheQuantisationThatIsNamed) {
  EXPECT_EQ(find_checkpoint("owner/model:F16", Reporter({})), snapshot_ / "m-F16.gguf");
  EXPECT_THAT(storage_.take_requests(), ElementsAre(Field(&HttpRequest::path, "/m-F16.gguf")));
  hub_.take_requests();
  for (const char* name :
       {"owner/model:f16", "hf.co/owner/model:F16", "huggingface.co/owner/model:m-F16.gguf"})
    EXPECT_EQ(read_file(resolve_model(name)), files_["m-F16.gguf"]) << name;
  EXPECT_THAT(hub_.take_requests(), IsEmpty());
  expect_refusal("for \"Q2_K\". Write owner/model:CHOICE with one of these: F16, Q4_K_M, Q8_0.",
                 "owner/model:Q2_K");
  set("HF_HUB_OFFLINE", "1");
  expect_refusal("does not have all of owner/model:Q8_0 (it has files of F16)", "owner/model:Q8_0");
}

TEST_F(GgufHubTest, TakesTheUsualQuantisationAndSaysSo) {
  // Many such repositories have a config.json, and a proxy may drop the headers of a 404.
  for (const int variant : {0, 1, 2}) {
    fs::remove_all(cache_);
    bare_ = variant == 1;
    if (variant == 2) files_["config.json"] = R"({"model_type": "llama"})";
    std::vector<std::string> notices;
    EXPECT_EQ(resolve_model(id, {.notice = [&](const std::string& text) { notices.push_back(text); }}),
              snapshot_ / "m-Q4_K_M.gguf");
    EXPECT_THAT(notices, ElementsAre(HasSubstr("using m-Q4_K_M.gguf")));
    hub_.take_requests();
    for (const char* name : {id, "hf.co/owner/model:latest"})
      EXPECT_EQ(resolve_model(name), snapshot_ / "m-Q4_K_M.gguf");
    EXPECT_THAT(hub_.take_requests(), IsEmpty());
  }
}

TEST_F(GgufHubTest, ListsTheChoicesWhereNoneIsUsual) {
  files_ = {{"m-F16.gguf", ""}, {"m-Q2_K.gguf", ""}};
  expect_refusal("has several GGUF models. Write owner/model:CHOICE with one of these: F16, Q2_K.");
  files_ = {{"README.md", ""}};
  expect_refusal("has no GGUF model, so \":Q2_K\" names nothing", "owner/model:Q2_K");
  lists_ = false;
  expect_refusal("cannot find the GGUF files of owner/model", "owner/model:Q2_K");
}

TEST_F(GgufHubTest, PrefersSafetensorsUnlessAQuantisationIsNamed) {
  files_.insert({{"config.json", "{}"}, {"tokenizer.json", "tokenizer"}, {weights, "long enough"}});
  EXPECT_EQ(resolve_model("owner/model:Q4_K_M"), snapshot_ / "m-Q4_K_M.gguf");
  EXPECT_EQ(resolve_model(id), snapshot_);
  expect_weights();
}

TEST_F(GgufHubTest, FetchesEveryPartAndOnlyThoseThatAreLost) {
  const fs::path first = resolve_model("owner/model:Q8_0");
  EXPECT_EQ(first, snapshot_ / parts_[0]);
  EXPECT_EQ(read_card(first).architecture, "qwen2");
  storage_.take_requests();
  fs::remove(fs::canonical(snapshot_ / parts_[1]));
  EXPECT_EQ(resolve_model("owner/model:Q8_0"), first);
  EXPECT_THAT(storage_.take_requests(), ElementsAre(Field(&HttpRequest::path, "/" + parts_[1])));
}

TEST_F(GgufHubTest, NamesAPartThatTheHubLacksBeforeItFetchesAny) {
  files_.erase(parts_[2]);
  expect_refusal("lacks " + parts_[2], "owner/model:Q8_0");
  EXPECT_THAT(storage_.take_requests(), IsEmpty());
}

TEST_F(GgufHubTest, RefusesAModelAsSoonAsItsHeaderHasArrived) {
  constexpr std::size_t kValues = 1 << 20;
  const auto expect_early_refusal = [&](const std::string& architecture, int type, const std::string& text) {
    files_["m-F16.gguf"] = GgufBuilder()
                               .set("general.architecture", architecture)
                               .set("long", std::string(300'000, ' '))
                               .tensor("w", {kValues}, type, 0)
                               .file(std::string(4 * kValues, '\0'));
    cut_at_ = 2 * kValues;
    EXPECT_THAT([] { return find_checkpoint("owner/model:F16", Reporter({})); },
                fails_with(ErrorKind::bad_input, text));
    EXPECT_TRUE(fs::is_empty(cache_ / "blobs"));
  };
  expect_early_refusal("llama", 21, "m-F16.gguf of owner/model: tensor w has the type IQ3_S");
  expect_early_refusal("mamba", 0, "the architecture \"mamba\" is not supported");
  expect_early_refusal("llama", 0, "has no tokenizer");
}

TEST_F(GgufHubTest, UsesAFileThatAnotherToolFetched) {
  home_.write(cache_ / "refs/main", commit);
  const fs::path file = home_.write(snapshot_ / "m-F16.gguf", files_["m-F16.gguf"]);
  EXPECT_EQ(resolve_model("owner/model:F16"), file);
  EXPECT_THAT(hub_.take_requests(), IsEmpty());
  EXPECT_EQ(resolve_model(id), snapshot_ / "m-Q4_K_M.gguf");
}

TEST_F(GgufHubTest, AsksForTheCachedCommitSoThatOtherQuantisationsStay) {
  resolve_model("owner/model:F16");
  hub_.take_requests();
  resolve_model("owner/model:Q4_K_M");
  EXPECT_THAT(hub_.take_requests(), testing::Each(Field(&HttpRequest::path, HasSubstr(commit))));
}

TEST_F(GgufHubTest, ChoosesInAFolderToo) {
  const fs::path folder = home_.path() / "download";
  for (const auto& [name, content] : files_) home_.write(folder / name, content);
  home_.write(folder / "config.json", "{}");
  expect_refusal("download:CHOICE with one of these: F16, Q4_K_M.", folder);
  EXPECT_EQ(resolve_model(folder.string() + ":f16"), folder / "m-F16.gguf");
  EXPECT_EQ(resolve_model(folder.string() + ":Q8_0"), folder / parts_[0]);
  EXPECT_EQ(resolve_model(folder / "Q8_0"), folder / parts_[0]);
  fs::remove(folder / parts_[0]);
  EXPECT_THAT([&] { return read_card(resolve_model(folder / "Q8_0")); },
              fails_with(ErrorKind::bad_input, parts_[0] + " is missing"));
  home_.write(folder / weights, "");
  EXPECT_EQ(resolve_model(folder), folder);
  EXPECT_THAT(hub_.take_requests(), IsEmpty());
}

}  // namespace
}  // namespace tercet::test
