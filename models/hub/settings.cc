#include "models/hub/settings.h"

#include <strings.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "core/error.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;

/// The first of `names` that is set and not empty.
std::string variable(std::initializer_list<const char*> names, const std::string& fallback = "") {
  for (const char* name : names) {
    const char* value = std::getenv(name);
    if (value != nullptr && *value != '\0') return value;
  }
  return fallback;
}

fs::path path_variable(std::initializer_list<const char*> names, const std::string& fallback) {
  std::string path = variable(names, fallback);
  const std::string home = variable({"HOME"});
  if (path.starts_with("~/") && !home.empty()) path.replace(0, 1, home);
  return path;
}

bool is_on(std::initializer_list<const char*> names) {
  const std::string value = variable(names);
  return std::ranges::any_of(std::initializer_list<const char*>{"1", "on", "yes", "true"},
                             [&](const char* word) { return strcasecmp(value.c_str(), word) == 0; });
}

long seconds(const char* name, long fallback) {
  const long value = std::strtol(variable({name}).c_str(), nullptr, 10);
  return value > 0 ? std::min(value, 3600L) : fallback;
}

/// One word, so that no line break can reach a header.
std::string first_word(std::istream&& stream) {
  std::string word;
  stream >> word;
  return word;
}

}  // namespace

HubSettings HubSettings::from_environment() {
  const fs::path home =
      path_variable({"HF_HOME"}, path_variable({"XDG_CACHE_HOME"}, "~/.cache") / "huggingface");
  HubSettings settings{
      .cache = path_variable({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, home / "hub"),
      .endpoint = variable({"HF_ENDPOINT"}, "https://huggingface.co"),
      .token = first_word(std::istringstream(variable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"}))),
      .authorities = variable({"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"}),
      .offline = is_on({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}),
      .metadata_timeout_seconds = seconds("HF_HUB_ETAG_TIMEOUT", 10),
      .download_timeout_seconds = seconds("HF_HUB_DOWNLOAD_TIMEOUT", 30)};
  if (settings.cache.string().starts_with("~/")) {
    fail(ErrorKind::bad_input, "there is no folder for downloaded models, as HOME is not set. Set HF_HOME.");
  }
  while (settings.endpoint.ends_with('/')) settings.endpoint.pop_back();
  if (settings.token.empty()) {
    settings.token = first_word(std::ifstream(path_variable({"HF_TOKEN_PATH"}, home / "token")));
  }
  if (is_on({"HF_HUB_DISABLE_IMPLICIT_TOKEN"})) settings.token.clear();
  return settings;
}

}  // namespace tercet
