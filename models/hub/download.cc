#include "models/hub/download.h"

#include <fcntl.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <chrono>
#include <thread>
#include <utility>
#include <vector>

#include "core/digest.h"
#include "core/error.h"
#include "models/checked_json.h"
#include "models/checkpoint/checkpoint_files.h"
#include "models/checkpoint/open_file.h"
#include "models/checkpoint/sentence_modules.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;

constexpr int max_attempts = 3;  // In a row that bring nothing new.
constexpr std::chrono::milliseconds retry_pause(250);
constexpr std::int64_t max_pause_seconds = 300;  // The hub counts requests over five minutes.
constexpr std::size_t max_list_bytes = 16 << 20;
constexpr std::uint64_t first_preview_bytes = 1 << 16;

bool is_busy(const HttpResponse& response) {
  return response.status == 429 || response.status >= 500;
}

/// A proxy or a mirror can answer 404 for a file that exists. Only the hub adds this code.
bool says_absent(const HttpResponse& response) {
  return response.status == 404 && response.header("x-error-code") == "EntryNotFound";
}

std::string cause_of(const HttpResponse& response) {
  return response.failure.empty() ? concat("HTTP status ", response.status) : response.failure;
}

/// The hub describes a file that is stored elsewhere in X-Linked- headers.
std::string linked_or(const HttpResponse& response, const char* linked, const char* plain) {
  return response.header(response.headers.contains(linked) ? linked : plain);
}

/// The etag of a large file is its SHA-256. Other files are checked by their size.
bool is_intact(const fs::path& path, const std::string& etag, std::uint64_t size) {
  if (!fs::exists(path) || fs::file_size(path) != size) return false;
  if (!is_hash(etag, 64)) return true;
  const OpenFile file(path, O_RDONLY);
  Sha256 hash;
  std::vector<std::byte> block(1 << 20);
  for (std::uint64_t done = 0; done < size; done += block.size()) {
    const auto part = std::span(block).first(std::min<std::uint64_t>(block.size(), size - done));
    file.read_at(done, part);
    hash.add(part);
  }
  return to_hex(hash.finish()) == etag;
}

/// From the form in which the hub lists files to that of the cache.
nlohmann::json read_list(const std::string& body) {
  const std::string place = "the hub's list of files";
  return reading_json(place, [&] {
    nlohmann::json files = nlohmann::json::object();
    for (const nlohmann::json& entry : parse_checked_json(body, place)) {
      if (entry.at("type") != "file") continue;
      nlohmann::json& file = files[entry.at("path").get<std::string>()];
      file = {{"size", entry.at("size")}, {"blob_id", entry.at("oid")}};
      if (entry.contains("lfs"))
        file.update({{"lfs_sha256", entry["lfs"].at("oid")}, {"lfs_size", entry["lfs"].at("size")}});
      if (entry.contains("xetHash")) file["xet_hash"] = entry["xetHash"];
    }
    return files;
  });
}

[[noreturn]] void refuse_model(const std::string& id, const HttpResponse& response) {
  const std::string code = response.header("x-error-code");
  if (code == "GatedRepo") {
    fail(ErrorKind::bad_input, id, " is a gated model. Accept its terms on its page and set HF_TOKEN.");
  }
  if (response.status == 401 || response.status == 403 || response.status == 404) {
    fail(ErrorKind::bad_input, id, " is neither a folder nor a model on the Hugging Face hub (",
         cause_of(response), "). Check the spelling; for a private model, set HF_TOKEN.");
  }
  fail(ErrorKind::bad_input, "cannot reach the Hugging Face hub for ", id, ": ", cause_of(response),
       ". Check the network and HF_ENDPOINT, or give a folder as the model.");
}

}  // namespace

HubDownloader::HubDownloader(const HubSettings& settings, std::string id, std::string revision,
                             HubOptions options)
    : connection_(settings),
      cache_(settings.cache, id),
      id_(std::move(id)),
      options_(std::move(options)),
      commit_(std::move(revision)) {
  // A model has one of these, and the hub's answer about it names the commit.
  HttpResponse response;
  for (const char* file : {"config.json", modules_file, adapter_file, ".gitattributes"}) {
    response = head(file);
    if (response.status == 200) known_file_ = file;
    if (response.status != 404 || response.headers.contains("x-repo-commit")) break;
  }
  if (!response.failure.empty() || (response.status != 200 && !says_absent(response)))
    refuse_model(id_, response);
  commit_ = response.header("x-repo-commit");
  if (!is_hash(commit_, 40)) {
    fail(ErrorKind::bad_input, "the answer about ", id_,
         " names no commit, so it did not come from a Hugging Face hub. Check HF_ENDPOINT and any proxy.");
  }
}

bool HubDownloader::published(const std::string& file) {
  return describe(file).has_value();
}

bool HubDownloader::fetch(const std::string& file, const Preview& preview) {
  if (cache_.holds(commit_, file)) return true;
  const std::optional<RemoteFile> remote = describe(file);
  if (!remote) return false;

  const OpenFile lock(cache_.lock_file(remote->etag), O_RDWR | O_CREAT);
  lock.lock();
  if (cache_.holds(commit_, file)) return true;  // Another process had the lock.
  const fs::path blob = cache_.blob(remote->etag);
  if (!is_intact(blob, remote->etag, remote->size)) {
    const fs::path partial = blob.string() + ".incomplete";
    download(*remote, partial, preview);
    if (!is_intact(partial, remote->etag, remote->size)) {
      fs::remove(partial);
      fail(ErrorKind::bad_input, file, " of ", id_,
           " arrived damaged: its SHA-256 is not the hub's. Run the command again to download it afresh.");
    }
    fs::rename(partial, blob);
  }
  cache_.link(commit_, file, remote->etag);
  return true;
}

std::string HubDownloader::path_of(const std::string& file) const {
  return concat("/", id_, "/resolve/", commit_, "/", file);
}

void HubDownloader::pause(const HttpResponse& response, int attempt) const {
  const std::int64_t asked = is_busy(response) ? response.retry_after : 0;
  if (asked > max_pause_seconds) {
    fail(ErrorKind::bad_input, "the Hugging Face hub is busy (", cause_of(response),
         "), and asks for a pause of ", asked, " seconds. Run the command again after that.");
  }
  if (asked > 0 && options_.notice)
    options_.notice(concat("the hub is busy, and asks for a pause of ", asked, " s"));
  std::this_thread::sleep_for(
      std::max<std::chrono::milliseconds>(std::chrono::seconds(asked), retry_pause * attempt));
}

HttpResponse HubDownloader::with_retries(const std::function<HttpResponse()>& request) const {
  for (int attempt = 1;; ++attempt) {
    HttpResponse response = request();
    if (!is_busy(response) || attempt == max_attempts) return response;
    pause(response, attempt);
  }
}

HttpResponse HubDownloader::head(const std::string& file) {
  return with_retries([&] { return connection_.head(path_of(file)); });
}

const std::set<std::string>& HubDownloader::list(const std::string& trouble) {
  if (list_) return *list_;
  std::string body;
  const auto receive = [&](long /*status*/, std::span<const std::byte> bytes) {
    if (body.size() > max_list_bytes)
      fail(ErrorKind::bad_input, "the hub's list of the files of ", id_, " is too long.");
    body.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  };
  const HttpResponse response = with_retries([&] {
    return connection_.get(concat("/api/models/", id_, "/tree/", commit_), 0, receive, "?recursive=true");
  });
  // A link leads to the next page of a list, so this one is not whole.
  if (!response.failure.empty() || response.status != 200 || response.headers.contains("link")) {
    fail(ErrorKind::bad_input, trouble, " there is no whole list of the model's files (", cause_of(response),
         "). Check HF_ENDPOINT and any proxy, or give a folder as the model.");
  }
  const nlohmann::json files = read_list(body);
  if (files.empty() || (!known_file_.empty() && !files.contains(known_file_))) {
    fail(ErrorKind::bad_input, "the list of the files of ", id_, " lacks one that exists",
         ", so it did not come from the hub. Check HF_ENDPOINT and any proxy.");
  }
  cache_.keep_list(commit_, files);
  std::set<std::string>& names = list_.emplace();
  for (const auto& [name, description] : files.items()) names.insert(name);
  return names;
}

std::optional<HubDownloader::RemoteFile> HubDownloader::describe(const std::string& file) {
  if (list_ && !list_->contains(file)) return std::nullopt;
  const HttpResponse response = head(file);
  const std::string code = response.header("x-error-code");
  if (says_absent(response) || response.status == 200) cache_.mark(commit_, file, says_absent(response));
  if (says_absent(response)) return std::nullopt;
  if (response.status == 404 && code.empty()) {
    const std::string trouble = concat("cannot tell whether ", id_, " has ", file,
                                       ": the answer was a 404 that did not come from the hub itself, and");
    if (!list(trouble).contains(file)) return std::nullopt;
  }
  if (!response.failure.empty() || response.status != 200) {
    if (code == "GatedRepo") refuse_model(id_, response);
    fail(ErrorKind::bad_input, "cannot download ", file, " of ", id_, ": ", cause_of(response),
         ". Run the command again.");
  }

  RemoteFile remote{.name = file, .etag = linked_or(response, "x-linked-etag", "etag")};
  if (remote.etag.starts_with("W/")) remote.etag.erase(0, 2);
  std::erase(remote.etag, '"');
  // The etag becomes a file's name.
  const bool plain =
      std::ranges::all_of(remote.etag, [](unsigned char c) { return std::isalnum(c) || c == '-'; });
  const std::string size = linked_or(response, "x-linked-size", "content-length");
  if (remote.etag.empty() || !plain ||
      std::from_chars(size.data(), size.data() + size.size(), remote.size).ec != std::errc()) {
    fail(ErrorKind::bad_input, "the hub gives no usable ETag or size for ", file, " of ", id_,
         ". Check HF_ENDPOINT and any proxy.");
  }
  return remote;
}

void HubDownloader::download(const RemoteFile& file, const fs::path& destination, const Preview& preview) {
  const OpenFile partial(destination, O_WRONLY | O_CREAT | O_APPEND);
  if (partial.size() > file.size) partial.clear();
  std::uint64_t done = partial.size();
  std::uint64_t furthest = done;
  std::uint64_t next_preview = preview ? first_preview_bytes : UINT64_MAX;
  const auto show = [&] {
    try {
      next_preview = preview(destination, file.size) ? UINT64_MAX : 2 * done;
    } catch (const Error&) {
      fs::remove(destination);
      throw;
    }
  };
  for (int fruitless = 0; done < file.size;) {
    bool started = false;
    const HttpResponse response =
        connection_.get(path_of(file.name), done, [&](long status, std::span<const std::byte> bytes) {
          if (!std::exchange(started, true) && status == 200) {
            partial.clear();
            done = 0;
          }
          if (bytes.size() > file.size - done) {
            partial.clear();
            fail(ErrorKind::bad_input, "the hub sent more than the ", file.size, " bytes of ", file.name,
                 " of ", id_, ". Run the command again.");
          }
          partial.write(bytes);
          done += bytes.size();
          if (done >= next_preview) show();
          if (options_.progress) options_.progress(file.name, done, file.size);
        });
    fruitless = done > furthest ? 0 : fruitless + 1;
    furthest = std::max(furthest, done);
    if (fruitless == max_attempts) {
      fail(ErrorKind::bad_input, "the download of ", file.name, " of ", id_, " stopped at ", done, " of ",
           file.size, " bytes: ", cause_of(response), ". Run the command again to resume it.");
    }
    pause(response, fruitless);
  }
  partial.sync();
}

}  // namespace tercet
