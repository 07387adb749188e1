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
#include "models/open_file.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;

constexpr int max_attempts = 3;  // In a row that bring nothing new.
constexpr std::chrono::milliseconds retry_pause(250);

bool is_busy(const HttpResponse& response) {
  return response.status == 429 || response.status >= 500;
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

[[noreturn]] void refuse_model(const std::string& id, const HttpResponse& response) {
  const std::string code = response.header("x-error-code");
  if (code == "GatedRepo") {
    fail(ErrorKind::bad_input, id, " is a gated model. Accept its terms on its page and set HF_TOKEN.");
  }
  if (code == "EntryNotFound") {
    fail(ErrorKind::bad_input, id,
         " has no config.json. Choose a model that transformers saved, or download a GGUF file and give its "
         "path.");
  }
  if (response.status == 401 || response.status == 403 || response.status == 404) {
    fail(ErrorKind::bad_input, id, " is neither a folder nor a model on the Hugging Face hub (",
         cause_of(response), "). Check the spelling; for a private model, set HF_TOKEN.");
  }
  fail(ErrorKind::bad_input, "cannot reach the Hugging Face hub for ", id, ": ", cause_of(response),
       ". Check the network and HF_ENDPOINT, or give a folder as the model.");
}

}  // namespace

HubDownloader::HubDownloader(const HubSettings& settings, std::string id, HubOptions options)
    : connection_(settings), cache_(settings.cache, id), id_(std::move(id)), options_(std::move(options)) {
  const HttpResponse response = head("config.json");
  if (!response.failure.empty() || response.status != 200) refuse_model(id_, response);
  commit_ = response.header("x-repo-commit");
  if (!is_hash(commit_, 40)) {
    fail(ErrorKind::bad_input, "the answer about ", id_,
         " names no commit, so it did not come from a Hugging Face hub. Check HF_ENDPOINT and any proxy.");
  }
}

bool HubDownloader::published(const std::string& file) {
  const std::optional<bool> known = cache_.published(commit_, file);
  return known ? *known : describe(file).has_value();
}

bool HubDownloader::fetch(const std::string& file) {
  if (cache_.holds(commit_, file)) return true;
  if (cache_.published(commit_, file) == false) return false;
  const std::optional<RemoteFile> remote = describe(file);
  if (!remote) return false;

  const OpenFile lock(cache_.lock_file(remote->etag), O_RDWR | O_CREAT);
  lock.lock();
  if (cache_.holds(commit_, file)) return true;  // Another process had the lock.
  const fs::path blob = cache_.blob(remote->etag);
  if (!is_intact(blob, remote->etag, remote->size)) {
    const fs::path partial = blob.string() + ".incomplete";
    download(*remote, partial);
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

HttpResponse HubDownloader::head(const std::string& file) {
  for (int attempt = 1;; ++attempt) {
    HttpResponse response = connection_.head(path_of(file));
    if (!is_busy(response) || attempt == max_attempts) return response;
    std::this_thread::sleep_for(retry_pause * attempt);
  }
}

std::optional<HubDownloader::RemoteFile> HubDownloader::describe(const std::string& file) {
  const HttpResponse response = head(file);
  const std::string code = response.header("x-error-code");
  if (response.status == 404 && (code.empty() || code == "EntryNotFound")) {
    cache_.mark_missing(commit_, file);
    return std::nullopt;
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

void HubDownloader::download(const RemoteFile& file, const fs::path& destination) {
  const OpenFile partial(destination, O_WRONLY | O_CREAT | O_APPEND);
  if (partial.size() > file.size) partial.clear();
  std::uint64_t done = partial.size();
  std::uint64_t furthest = done;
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
          if (options_.progress) options_.progress(file.name, done, file.size);
        });
    fruitless = done > furthest ? 0 : fruitless + 1;
    furthest = std::max(furthest, done);
    if (fruitless == max_attempts) {
      fail(ErrorKind::bad_input, "the download of ", file.name, " of ", id_, " stopped at ", done, " of ",
           file.size, " bytes: ", cause_of(response), ". Run the command again to resume it.");
    }
    std::this_thread::sleep_for(retry_pause * fruitless);
  }
  partial.sync();
}

}  // namespace tercet
