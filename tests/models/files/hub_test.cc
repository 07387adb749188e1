#include "models/hub/hub.h"

#include <array>
#include <future>

#include "client/checkpoint.h"
#include "models/hub/settings.h"
#include "tests/models/files/mock_hub.h"

namespace tercet::test {
namespace {

namespace fs = std::filesystem;
using testing::Each;
using testing::ElementsAre;
using testing::Field;
using testing::IsEmpty;

TEST_F(HubTest, FillsTheStandardCacheWithOnlyWhatIsNeeded) {
  std::map<std::string, std::uint64_t> left;
  const auto progress = [&](const std::string& file, std::uint64_t done, std::uint64_t total) {
    left[file] = total - done;
  };
  EXPECT_EQ(resolve_model(id, {.progress = progress}), snapshot_);
  using testing::Pair;
  EXPECT_THAT(left, ElementsAre(Pair("1_Pooling/config.json", 0), Pair("config.json", 0), Pair(weights, 0),
                                Pair("modules.json", 0), Pair("tokenizer.json", 0)));
  EXPECT_EQ(read_file(cache_ / "refs/main"), commit);
  EXPECT_EQ(fs::read_symlink(snapshot_ / weights), "../../blobs/" + sha256(files_[weights]));
  EXPECT_EQ(read_file(snapshot_ / "1_Pooling/config.json"), "pooling");
  EXPECT_TRUE(fs::exists(cache_ / ".no_exist" / commit / "added_tokens.json"));

  hub_.take_requests();
  expect_weights();
  EXPECT_THAT(hub_.take_requests(), IsEmpty());
}

TEST_F(HubTest, LeavesTheWeightsUntilTheyAreWanted) {
  EXPECT_FALSE(fs::exists(resolve_model(id, {.weights = false}) / weights));
  set("HF_HUB_OFFLINE", "1");
  expect_refusal("has only part of it");
  set("HF_HUB_OFFLINE", "0");
  expect_weights();
}

TEST_F(HubTest, FetchesGenerationFilesForDecodersAlone) {
  const std::array names = {"generation_config.json", "chat_template.jinja",
                            "additional_chat_templates/tool_use.jinja"};
  for (const char* name : names) files_[name] = "{}";
  for (const std::string type : {"llama", "roberta"}) {
    fs::remove_all(cache_);
    files_["config.json"] = concat(R"({"model_type": ")", type, "\"}");
    const fs::path folder = resolve_model(id, {.weights = false});
    for (const char* name : names) EXPECT_EQ(fs::exists(folder / name), type == "llama") << name;
  }
}

TEST_F(HubTest, FetchesShards) {
  files_.erase(weights);
  files_["model.safetensors.index.json"] = R"({"weight_map": {"a": "1.safetensors", "b": "2.safetensors"}})";
  files_["1.safetensors"] = "one";
  expect_refusal("has no 2.safetensors");
  fs::remove_all(cache_);
  files_["2.safetensors"] = "two";
  EXPECT_EQ(read_file(resolve_model(id) / "2.safetensors"), "two");
}

TEST_F(HubTest, ResumesACutDownload) {
  cut_at_ = 20'000;
  expect_refusal("stopped at 20000 of");
  EXPECT_FALSE(fs::exists(snapshot_ / weights));
  EXPECT_EQ(fs::file_size(cache_ / "blobs" / (sha256(files_[weights]) + ".incomplete")), 20'000);
  storage_.take_requests();
  cut_at_ = std::string::npos;
  expect_weights();
  EXPECT_THAT(storage_.take_requests(), ElementsAre(Field(&HttpRequest::range, "bytes=20000-")));
}

TEST_F(HubTest, StartsAgainWhereTheServerIgnoresRanges) {
  home_.write(cache_ / "blobs" / (sha256(files_[weights]) + ".incomplete"), files_[weights].substr(0, 99));
  ranges_ = false;
  expect_weights();
}

TEST_F(HubTest, DiscardsADamagedDownload) {
  damage_ = true;
  expect_refusal("SHA-256");
  damage_ = false;
  expect_weights();
}

TEST_F(HubTest, ReplacesACutOffBlobOnceItsLinkIsDeleted) {
  fs::resize_file(resolve_model(id) / weights, 10);
  fs::remove(snapshot_ / weights);
  expect_weights();
}

TEST_F(HubTest, ConcurrentCallsDownloadOnce) {
  auto other = std::async(std::launch::async, [] { return resolve_model(id); });
  EXPECT_EQ(resolve_model(id), snapshot_);
  EXPECT_EQ(other.get(), snapshot_);
  EXPECT_EQ(storage_.take_requests().size(), 1);
}

TEST_F(HubTest, ShowsTheTokenToTheHubAlone) {
  home_.write("token", "from-file\n");
  resolve_model(id, {.weights = false});
  EXPECT_THAT(hub_.take_requests(), Each(Field(&HttpRequest::authorization, "Bearer from-file")));
  set("HF_TOKEN", "from-variable");
  expect_weights();
  EXPECT_THAT(hub_.take_requests(), Each(Field(&HttpRequest::authorization, "Bearer from-variable")));
  EXPECT_THAT(storage_.take_requests(), ElementsAre(Field(&HttpRequest::authorization, "")));
}

TEST_F(HubTest, CompletesAnotherToolsSnapshot) {
  cache_without_modules();
  EXPECT_TRUE(fs::exists(resolve_model(id) / "1_Pooling/config.json"));
  EXPECT_THAT(storage_.take_requests(), IsEmpty());
}

TEST_F(HubTest, NeverGuessesWhatAnotherToolLeftOut) {
  cache_without_modules();
  for (const int status : {429, 503}) {
    override_ = HttpReply{status};
    expect_refusal("lacks modules.json");
  }
  set("HF_HUB_OFFLINE", "1");
  expect_refusal("give its folder as the model: " + snapshot_.string());
}

TEST_F(HubTest, UsesASnapshotOfflineIfOnlyRareFilesAreInDoubt) {
  resolve_model(id);
  fs::remove(cache_ / ".no_exist" / commit / "adapter_config.json");
  override_ = HttpReply{503};
  expect_weights();
  override_.reset();
  files_["adapter_config.json"] = "{}";
  EXPECT_THAT([] { read_card(resolve_model(id)); }, fails_with(ErrorKind::bad_input, "has an adapter"));
  files_.erase("config.json");
  fs::remove_all(cache_);
  expect_refusal("has an adapter");
}

TEST_F(HubTest, TakesNoBare404ForAMissingFile) {
  withheld_ = "modules.json";
  expect_refusal("cannot tell whether");
  lists_ = true;
  list_ = "[]";
  expect_refusal("did not come from the hub");
  list_.reset();
  expect_refusal("cannot download modules.json");
  EXPECT_FALSE(fs::exists(cache_ / ".no_exist" / commit / "modules.json"));
  withheld_.clear();
  EXPECT_TRUE(fs::exists(resolve_model(id) / "1_Pooling/config.json"));
}

TEST_F(HubTest, AsksForTheListOfFilesBehindAProxy) {
  bare_ = lists_ = true;
  EXPECT_TRUE(fs::exists(resolve_model(id) / "1_Pooling/config.json"));
  EXPECT_FALSE(fs::exists(cache_ / ".no_exist"));
  hub_.take_requests();
  expect_weights();
  EXPECT_THAT(hub_.take_requests(), IsEmpty());
}

TEST_F(HubTest, RemovesAFalseMarkOfAMissingFile) {
  cache_without_modules();
  const fs::path mark = home_.write(cache_ / ".no_exist" / commit / "modules.json", "");
  EXPECT_TRUE(fs::exists(resolve_model(id) / "1_Pooling/config.json"));
  EXPECT_FALSE(fs::exists(mark));
}

TEST_F(HubTest, PausesAsLongAsTheHubAsks) {
  busy_for_ = 1;
  std::vector<std::string> notices;
  const auto start = std::chrono::steady_clock::now();
  resolve_model(id, {.notice = [&](const std::string& text) { notices.push_back(text); }});
  EXPECT_GE(std::chrono::steady_clock::now() - start, std::chrono::seconds(1));
  EXPECT_THAT(notices, ElementsAre(testing::HasSubstr("a pause of 1 s")));

  fs::remove_all(cache_);
  hub_.take_requests();
  busy_for_ = 3600;
  expect_refusal("a pause of 3600 seconds");
  EXPECT_EQ(hub_.take_requests().size(), 1);
}

TEST_F(HubTest, FindsAModelInAFolderOfItsOwn) {
  files_["modules.json"] = modules("0_Transformer");
  files_["0_Transformer/sentence_roberta_config.json"] = "{}";
  for (const std::string name : {"config.json", "tokenizer.json"})
    files_["0_Transformer/" + name] = files_.extract(name).mapped();
  const fs::path inner = resolve_model(id, {.weights = false}) / "0_Transformer";
  EXPECT_TRUE(fs::exists(inner / "tokenizer.json") && fs::exists(inner / "sentence_roberta_config.json"));
  expect_refusal("has no 0_Transformer/model.safetensors");
}

TEST_F(HubTest, RefusesAnUnsupportedTokenizerBeforeTheWeights) {
  files_.erase("modules.json");
  files_["config.json"] = R"({"model_type": "bert"})";
  files_["tokenizer.json"] = R"({"model": {"type": "WordLevel", "vocab": {}}})";
  EXPECT_THAT([] { return find_checkpoint(id, Reporter({})); },
              fails_with(ErrorKind::bad_input, "WordLevel"));
  EXPECT_THAT(storage_.take_requests(), IsEmpty());
}

TEST_F(HubTest, DownloadsASettingAgainWhoseBlobIsGone) {
  fs::remove(fs::canonical(resolve_model(id) / "modules.json"));
  EXPECT_EQ(read_file(resolve_model(id) / "modules.json"), files_["modules.json"]);
}

TEST_F(HubTest, TrustsACachedListOfFiles) {
  cache_without_modules();
  const fs::path listing = cache_ / "trees" / concat(commit, ".json");
  home_.write(listing, R"({"format_version": 1, "files": {"config.json": {}}})");
  expect_weights();
  home_.write(listing, R"({"format_version": 1, "files": {"modules.json": {}}})");
  set("HF_HUB_OFFLINE", "True");
  expect_refusal("has only part of it");
  EXPECT_THAT(hub_.take_requests(), IsEmpty());
}

TEST_F(HubTest, ExplainsWhatTheHubRefuses) {
  expect_refusal("neither a folder nor a model", "owner/unknown");
  EXPECT_FALSE(fs::exists(home_.path() / "hub"));
  files_.erase(weights);
  expect_refusal("convert it to safetensors");
  files_.erase("pytorch_model.bin");
  expect_refusal("has no model.safetensors");
  override_ = HttpReply{403, {{"X-Error-Code", "GatedRepo"}}};
  expect_refusal("gated");
  override_ = HttpReply{200};
  expect_refusal("did not come from a Hugging Face hub");
  override_ = HttpReply{307, {{"Location", "/again"}}};
  expect_refusal("redirects in a circle");
}

TEST_F(HubTest, WritesNothingOutsideTheCache) {
  files_["modules.json"] = R"([{"path": "../../elsewhere"}])";
  expect_refusal("outside its folder");
  fs::remove_all(cache_);
  override_ = HttpReply{200, {{"X-Repo-Commit", commit}, {"ETag", "../elsewhere"}}};
  expect_refusal("no usable ETag");
}

TEST_F(HubTest, ExplainsACacheThatCannotBeWritten) {
  set("HF_HUB_CACHE", home_.write("file", "").c_str());
  expect_refusal("Set HF_HOME");
}

TEST_F(HubTest, NeverSendsAPathToTheHub) {
  EXPECT_EQ(resolve_model(home_.path()), home_.path());
  for (const char* path : {"./missing", "/missing", "missing/", "a/b/c", "my model"}) {
    expect_refusal("cannot open the model folder", path);
  }
  expect_refusal("is a file", home_.write("config.json", ""));
  expect_refusal("cannot open model.gguf", "model.gguf");
  for (const fs::path& file : {home_.write("model.gguf", ""), home_.write("blob", "GGUF")}) {
    EXPECT_EQ(resolve_model(file), file);
  }
  home_.write("quantised/model.gguf", "");
  expect_refusal("Ollama's own library", "llama3.2:3b");
  expect_refusal("is a URL", hub_.url() + "/owner/model");
  expect_refusal("is empty", "");
  const fs::path before = fs::current_path();
  fs::current_path(home_.path());
  expect_refusal("the folder quantised has no mistyped", "quantised/mistyped");
  fs::current_path(before);
  EXPECT_THAT(hub_.take_requests(), IsEmpty());
}

TEST_F(HubTest, FindsTheCacheAsHuggingFaceDoes) {
  const auto cache_with = [&](const char* name, const char* value) {
    set(name, value);
    return HubSettings::from_environment().cache;
  };
  set("HF_HOME", nullptr);
  set("XDG_CACHE_HOME", nullptr);
  const fs::path& home = home_.path();
  EXPECT_EQ(cache_with("HOME", home.c_str()), home / ".cache/huggingface/hub");
  EXPECT_EQ(cache_with("XDG_CACHE_HOME", "~/a"), home / "a/huggingface/hub");
  EXPECT_EQ(cache_with("HF_HOME", "~/b"), home / "b/hub");
  EXPECT_EQ(cache_with("HUGGINGFACE_HUB_CACHE", "~/c"), home / "c");
  EXPECT_EQ(cache_with("HF_HUB_CACHE", "~/d"), home / "d");
}

}  // namespace
}  // namespace tercet::test
