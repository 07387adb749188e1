#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <optional>
#include <utility>

#include "core/digest.h"
#include "core/error.h"
#include "core/files.h"
#include "models/hub/hub.h"
#include "tests/models/files/http_server.h"
#include "tests/support/errors.h"
#include "tests/support/paths.h"

namespace tercet::test {

inline constexpr const char* id = "owner/model";
inline constexpr const char* commit = "0123456789abcdef0123456789abcdef01234567";
inline constexpr const char* weights = "model.safetensors";

inline std::string sha256(const std::string& content) {
  return to_hex(Sha256().add(content).finish());
}

inline std::string modules(const char* first_path) {
  return concat(R"([{"path": ")", first_path, R"(", "type": "sentence_transformers.models.Transformer"},
                    {"path": "1_Pooling", "type": "sentence_transformers.models.Pooling"},
                    {"path": "2_Normalize", "type": "sentence_transformers.models.Normalize"}])");
}

/// A hub that answers as the real one does: small files after a relative redirect, and weights from
/// another server.
class HubTest : public testing::Test {
 protected:
  HubTest() {
    for (const char* name :
         {"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_TOKEN_PATH",
          "HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE", "HF_HUB_DISABLE_IMPLICIT_TOKEN"}) {
      set(name, nullptr);
    }
    set("HF_HOME", home_.path().c_str());
    set("HF_ENDPOINT", (hub_.url() + "/").c_str());
    set("no_proxy", "127.0.0.1");
    for (int i = 0; i < 10'000; ++i) files_[weights] += concat(i, ' ');
  }

  ~HubTest() override {
    for (const auto& [name, value] : saved_)
      value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str());
  }

  void set(const char* name, const char* value) {
    const char* before = std::getenv(name);
    saved_.try_emplace(name, before != nullptr ? std::optional<std::string>(before) : std::nullopt);
    value != nullptr ? setenv(name, value, 1) : unsetenv(name);
  }

  HttpReply answer_as_hub(const HttpRequest& request) {
    if (override_) return *override_;
    if (busy_for_ > 0) return {429, {{"Retry-After", concat(std::exchange(busy_for_, 0))}}};
    if (request.path.starts_with("/api/") && lists_) return {.body = list_.value_or(list())};
    if (request.path.starts_with("/small/")) return {.body = files_.at(request.path.substr(7))};
    const std::string prefix = concat("/", id, "/resolve/");
    if (!request.path.starts_with(prefix)) return {401, {{"X-Error-Code", "RepoNotFound"}}};
    const std::string name = request.path.substr(request.path.find('/', prefix.size()) + 1);
    if (name == withheld_ || (bare_ && !files_.contains(name))) return {404};
    if (!files_.contains(name)) return {404, {{"X-Error-Code", "EntryNotFound"}, {"X-Repo-Commit", commit}}};
    const bool large = name.ends_with(".safetensors") || name.ends_with(".gguf");
    HttpReply reply{large ? 302 : 307,
                    {{"X-Repo-Commit", commit},
                     {"X-Linked-Etag", concat('"', sha256(files_[name]).substr(0, large ? 64 : 40), '"')},
                     {"Location", concat(large ? storage_.url() : "/small", "/", name)}},
                    "Redirecting"};
    if (large) reply.headers["X-Linked-Size"] = concat(files_[name].size());
    return reply;
  }

  [[nodiscard]] std::string list() const {
    std::string entries = R"([{"type": "directory", "path": "1_Pooling"})";
    for (const auto& [name, content] : files_)
      entries +=
          concat(R"(, {"type": "file", "oid": "1", "size": )", content.size(), R"(, "path": ")", name, "\"}");
    return entries + "]";
  }

  HttpReply answer_as_storage(const HttpRequest& request) {
    HttpReply reply{.body = files_.at(request.path.substr(1))};
    if (damage_) reply.body[7] ^= 1;
    const std::size_t size = reply.body.size();
    const std::size_t from = request.range.empty() || !ranges_ ? 0 : std::stoul(request.range.substr(6));
    if (from > 0)
      reply = {206,
               {{"Content-Range", concat("bytes ", from, "-", size - 1, "/", size)}},
               reply.body.substr(from)};
    reply.cut_after = cut_at_ - from;
    return reply;
  }

  static void expect_refusal(const std::string& text, const std::string& model = id) {
    EXPECT_THAT([&] { return resolve_model(model); }, fails_with(ErrorKind::bad_input, text));
  }

  void expect_weights() { EXPECT_EQ(read_file(resolve_model(id) / weights), files_[weights]); }

  /// A snapshot as another tool leaves it, with no record of the files that it did not ask for.
  void cache_without_modules() {
    home_.write(cache_ / "refs/main", commit);
    for (const char* name : {"config.json", "tokenizer.json", weights})
      home_.write(snapshot_ / name, files_[name]);
  }

  std::map<std::string, std::string> files_{
      {"config.json", "{}"},           {"tokenizer.json", "tokenizer"}, {"vocab.txt", "unused"},
      {"pytorch_model.bin", "unused"}, {"modules.json", modules("")},   {"1_Pooling/config.json", "pooling"}};
  std::optional<HttpReply> override_;
  std::size_t cut_at_ = std::string::npos;
  int busy_for_ = 0;      ///< The seconds that the next answer asks for.
  std::string withheld_;  ///< A file for which a proxy answers 404.
  bool bare_ = false;     ///< A proxy drops the headers of the hub's own 404.
  bool lists_ = false;
  std::optional<std::string> list_;  ///< In place of the true one.
  bool ranges_ = true;
  bool damage_ = false;
  std::map<std::string, std::optional<std::string>> saved_;
  TemporaryFolder home_;
  std::filesystem::path cache_ = home_.path() / "hub/models--owner--model";
  std::filesystem::path snapshot_ = cache_ / "snapshots" / commit;
  HttpServer storage_{[this](const HttpRequest& request) { return answer_as_storage(request); }};
  HttpServer hub_{[this](const HttpRequest& request) { return answer_as_hub(request); }};
};

}  // namespace tercet::test
