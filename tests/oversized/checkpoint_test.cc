#include <sys/mman.h>

#include <nlohmann/json.hpp>

#include "core/error.h"
#include "models/checkpoint/safetensors.h"
#include "models/gguf/gguf.h"
#include "models/hub/cache.h"
#include "models/model.h"
#include "models/tokenizer/chat_template.h"
#include "models/tokenizer/pattern.h"
#include "runtime/profile/profile_file.h"
#include "tests/oversized/capped_test.h"
#include "tests/support/gguf_builder.h"

namespace tercet::test {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

template <class... Values>
std::string bytes_of(const Values&... values) {
  return (GgufBuilder::bytes_of(values) + ...);
}

fs::path tiny(const std::string& name) {
  return source_folder() / "tests/data/tiny" / name;
}

using Oversized = CappedTest;

TEST_F(Oversized, TheCapHolds) {
  rlimit cap{};
  getrlimit(RLIMIT_AS, &cap);
  ASSERT_NE(cap.rlim_cur, RLIM_INFINITY);
  EXPECT_EQ(mmap(nullptr, 2 * kRoom, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), MAP_FAILED);
}

TEST_F(Oversized, SafetensorsHeaders) {
  const auto open = [&] { Safetensors{folder.path()}; };
  const auto tensor = [](std::uint64_t rows, std::uint64_t bytes) {
    return json{{"t", {{"dtype", "F32"}, {"shape", {rows, 1 << 20}}, {"data_offsets", {0, bytes}}}}}.dump();
  };
  write_huge("model.safetensors", bytes_of(kHuge / 2));
  EXPECT_THAT(open, refused("claims a header"));
  for (const auto& [content, message] : {std::pair{bytes_of(std::uint64_t{99'000'000}), "cut off"},
                                         {bytes_of(deep), "levels deep"},
                                         {bytes_of(tensor(1 << 20, std::uint64_t{4} << 40)), "cut off"},
                                         {bytes_of(tensor(1 << 20, 0)), "has 0 bytes"},
                                         {bytes_of(tensor(std::uint64_t{1} << 44, 0)), "too large"}}) {
    folder.write("model.safetensors", content);
    EXPECT_THAT(open, refused(message));
  }
}

TEST_F(Oversized, GgufHeaders) {
  const auto start = [](std::uint64_t tensors, std::uint64_t settings) {
    return "GGUF" + bytes_of(3, tensors, settings);
  };
  const std::string list = start(0, 1) + bytes_of(std::string("key"), 9);
  for (const auto& [content, message] :
       {std::pair{start(kHuge, 0), "tensors"},
        {start(0, kHuge), "settings"},
        {start(0, 1) + bytes_of(kHuge / 2), "bytes of text"},
        {list + bytes_of(0, kHuge / 2), "entries in a list"},
        {list + bytes_of(0, std::uint64_t{99'000'000}), "lists claim"},
        {list + bytes_of(8, std::uint64_t{12'000'000}), "lists claim"},
        {list + repeated(bytes_of(9, std::uint64_t{1}), 100'000), "list of lists"},
        {start(1, 0) + bytes_of(std::string("t"), 1 << 30), "dimensions"},
        {GgufBuilder().tensor("t", {1 << 20, 1 << 20}, 0, 0).file(), "cut off"},
        {GgufBuilder().tensor("t", {kHuge, kHuge}, 0, 0).file(), "too large"}}) {
    const fs::path file = write_huge("model.gguf", content);
    EXPECT_THAT([&] { Gguf{file}; }, refused(message));
  }
}

TEST_F(Oversized, EachJsonFileOfACheckpoint) {
  for (const auto& [model, name] : {std::pair{"gpt2", "config.json"},
                                    {"gpt2", "generation_config.json"},
                                    {"gpt2", "model.safetensors.index.json"},
                                    {"gpt2", "tokenizer.json"},
                                    {"gpt2", "tokenizer_config.json"},
                                    {"gpt2", "chat_template.json"},
                                    {"bert-tagger", "special_tokens_map.json"},
                                    {"bert-tagger", "added_tokens.json"},
                                    {"bert-tagger", "modules.json"},
                                    {"bert-tagger", "sentence_bert_config.json"}}) {
    SCOPED_TRACE(name);
    const fs::path copy = folder.path() / name;
    fs::copy(tiny(model), copy);
    if (std::string_view(name).starts_with("model.")) fs::remove(copy / "model.safetensors");
    if (std::string_view(name).starts_with("sentence_")) {
      folder.write(copy / "modules.json", R"([{"type": "sentence_transformers.models.Transformer"},
                                              {"type": "sentence_transformers.models.Pooling"}])");
    }
    const auto open = [&] { Tokenizer{read_card(copy).tokenizer_files}; };
    folder.write(copy / name, deep);
    EXPECT_THAT(open, refused("levels deep"));
    write_huge(copy / name, "{");
    EXPECT_THAT(open, refused("too large"));
  }
}

TEST_F(Oversized, SizesInAConfigAllocateNothing) {
  fs::copy(tiny("llama3"), folder.path());
  for (const auto& [key, size, message] : {std::tuple{"vocab_size", 1 << 20, "implies [1048576, 32]"},
                                           {"num_hidden_layers", 1 << 30, "number of layers"},
                                           {"head_dim", 1 << 30, "head width"}}) {
    json config = json::parse(read_file(tiny("llama3") / "config.json"));
    config[key] = size;
    folder.write("config.json", config.dump());
    EXPECT_THAT([&] { load_model(folder.path()); }, refused(message));
  }
}

TEST_F(Oversized, CardsAndProfiles) {
  EXPECT_THAT([&] { card_from_json(deep); }, refused("levels deep"));
  for (const char* name : {"tokenizer.json", "gguf_tokenizer.json"})
    EXPECT_THAT([&] { Tokenizer(TokenizerFiles{{name, deep}}); }, refused("levels deep"));
  EXPECT_THAT([&] { read_profile(folder.write("deep.json", deep)); }, refused("levels deep"));
  EXPECT_THAT([&] { read_profile(write_huge("huge.json", "{")); }, refused("too large"));

  json profile = json::parse(read_file(source_folder() / "tests/data/stored/version-1-profile.json"));
  profile["embedding"]["width"] = kHuge;
  EXPECT_THAT([&] { profile_from_json(profile.dump(), "the profile"); }, refused("the profile"));
}

TEST_F(Oversized, AListingInTheHubsCacheIsIgnored) {
  const std::string commit(40, 'a');
  const fs::path listing = concat("models--a--b/trees/", commit, ".json");
  const HubCache cache(folder.path(), "a/b");
  folder.write(listing, R"({"format_version": 1, "files": {}})");
  EXPECT_EQ(cache.published(commit, "config.json"), false);
  folder.write(listing, deep);
  EXPECT_EQ(cache.published(commit, "config.json"), std::nullopt);
  write_huge(listing, "{");
  EXPECT_EQ(cache.published(commit, "config.json"), std::nullopt);
}

TEST_F(Oversized, Patterns) {
  for (const auto& [expression, message] : {std::pair{repeated("\\p{L}", 1 << 20), "longer than"},
                                            {repeated("(", 10'000), "too deeply nested"},
                                            {"((a{65535}){65535}){65535}", "too large"},
                                            {"(a+)+$", "limit"},
                                            {"(*NO_JIT)" + repeated("()", 3000) + "(a|b)*$", "heap limit"}}) {
    const Text text = decode_utf8(std::string(10'000, 'a') + "b", "the text");
    EXPECT_THAT([&] { (void)Pattern(expression).split(text); }, refused(message));
  }
}

TEST_F(Oversized, ChatTemplates) {
  TokenizerFiles files = read_tokenizer_files(tiny("qwen2"));
  const Tokenizer tokenizer(files);
  const auto lay_out = [&] {
    return ChatTemplate(files, tokenizer).lay_out(Conversation(std::array{ChatTurn{"user", "a"}}));
  };
  for (const auto& [text, message] : std::map<std::string, std::string>{
           {repeated("{% for a in range(99999999999) %}", 10'000), "longer than the limit"},
           {"{{" + repeated("(", 250'000) + "}}", "nests deeper"},
           {"{{ [" + repeated("1,", 130'000) + "] * 999999 }}", "more memory"},
           {"{% for a in range(99999) %}{{ namespace(a='a' * 99999) is none }}{% endfor %}", "more memory"},
           {"{{ 'a' * 999999 }}", "output is longer"}}) {
    files["chat_template.jinja"] = text;
    EXPECT_THAT(lay_out, refused(message));
  }
  fs::copy(tiny("qwen2"), folder.path());
  write_huge("chat_template.jinja", "{{");
  EXPECT_THAT([&] { read_tokenizer_files(folder.path()); }, refused("too large"));
}

}  // namespace
}  // namespace tercet::test
