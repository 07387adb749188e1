#include "models/hub/http.h"

#include <curl/curl.h>

#include <algorithm>
#include <cctype>
#include <exception>

#include "core/error.h"

namespace tercet {
namespace {

constexpr int max_redirects = 10;
constexpr long connect_timeout_seconds = 10;

/// "scheme://host:port", or empty for what is not a URL.
std::string origin_of(const std::string& url) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> parsed(curl_url(), curl_url_cleanup);
  if (!parsed || curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK) return "";
  const auto part = [&](CURLUPart which) {
    char* text = nullptr;
    curl_url_get(parsed.get(), which, &text, CURLU_DEFAULT_PORT);
    const std::unique_ptr<char, void (*)(void*)> owner(text, curl_free);
    return std::string(text != nullptr ? text : "");
  };
  return part(CURLUPART_SCHEME) + "://" + part(CURLUPART_HOST) + ":" + part(CURLUPART_PORT);
}

std::string percent_encoded(const std::string& path) {
  std::string encoded;
  for (const unsigned char byte : path) {
    const bool plain =
        std::isalnum(byte) != 0 || std::string_view("/-._~").find(byte) != std::string_view::npos;
    encoded += plain ? std::string(1, byte) : concat('%', std::hex, byte >> 4, byte & 15);
  }
  return encoded;
}

struct Transfer {
  CURL* curl;
  const HubConnection::Receive* receive;
  std::exception_ptr error;  ///< An exception must not unwind through libcurl.
};

std::size_t on_body(char* bytes, std::size_t /*one*/, std::size_t size, void* context) {
  Transfer& transfer = *static_cast<Transfer*>(context);
  long status = 0;
  curl_easy_getinfo(transfer.curl, CURLINFO_RESPONSE_CODE, &status);
  if (transfer.receive == nullptr || (status != 200 && status != 206)) return size;
  try {
    (*transfer.receive)(status, std::as_bytes(std::span(bytes, size)));
    return size;
  } catch (...) {
    transfer.error = std::current_exception();
    return size + 1;  // Any other count stops the transfer.
  }
}

void read_headers(CURL* curl, std::map<std::string, std::string>& headers) {
  std::erase_if(headers, [](const auto& header) { return !header.first.starts_with("x-"); });
  for (curl_header* header = nullptr;
       (header = curl_easy_nextheader(curl, CURLH_HEADER, -1, header)) != nullptr;) {
    std::string name = header->name;
    std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
    headers[name] = header->value;
  }
}

}  // namespace

std::string HttpResponse::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

HubConnection::HubConnection(const HubSettings& settings)
    : settings_(settings), curl_(curl_easy_init(), curl_easy_cleanup) {
  ensure(curl_ != nullptr, "cannot start libcurl");
  if (!origin_of(settings.endpoint).starts_with("http")) {
    fail(ErrorKind::bad_input, "HF_ENDPOINT is not a URL. It must start with https:// or http://.");
  }
}

HttpResponse HubConnection::head(const std::string& path) {
  return follow(settings_.endpoint + percent_encoded(path), 0, nullptr);
}

HttpResponse HubConnection::get(const std::string& path, std::uint64_t offset, const Receive& receive,
                                const std::string& query) {
  return follow(settings_.endpoint + percent_encoded(path) + query, offset, &receive);
}

HttpResponse HubConnection::follow(std::string url, std::uint64_t offset, const Receive* receive) {
  HttpResponse response;
  for (int redirects = 0; redirects <= max_redirects; ++redirects) {
    request(url, offset, receive, response);
    char* target = nullptr;
    curl_easy_getinfo(curl_.get(), CURLINFO_REDIRECT_URL, &target);
    if (!response.failure.empty() || target == nullptr) return response;
    if (receive == nullptr && response.headers.contains("x-linked-etag") &&
        response.headers.contains("x-linked-size")) {
      response.status = 200;
      return response;
    }
    if (origin_of(url).starts_with("https:") && !origin_of(target).starts_with("https:")) {
      response.failure = "it redirects to an address without TLS";
      return response;
    }
    url = target;
  }
  response.failure = "it redirects in a circle";
  return response;
}

void HubConnection::request(const std::string& url, std::uint64_t offset, const Receive* receive,
                            HttpResponse& response) {
  CURL* curl = curl_.get();
  Transfer transfer{curl, receive};
  curl_easy_reset(curl);
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "tercet/" TERCET_VERSION);
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_NOBODY, receive == nullptr ? 1L : 0L);
  curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "identity");  // So that sizes and ranges are the file's.
  curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, 1L << 18);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, connect_timeout_seconds);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(
      curl, CURLOPT_LOW_SPEED_TIME,
      receive == nullptr ? settings_.metadata_timeout_seconds : settings_.download_timeout_seconds);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
  if (offset > 0) curl_easy_setopt(curl, CURLOPT_RANGE, (std::to_string(offset) + "-").c_str());
  if (!settings_.authorities.empty()) curl_easy_setopt(curl, CURLOPT_CAINFO, settings_.authorities.c_str());
  if (!settings_.token.empty() && origin_of(url) == origin_of(settings_.endpoint)) {
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, settings_.token.c_str());
  }

  const CURLcode result = curl_easy_perform(curl);
  if (transfer.error) std::rethrow_exception(transfer.error);
  if (result != CURLE_OK) response.failure = curl_easy_strerror(result);
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &response.status);
  curl_off_t retry_after = 0;
  curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &retry_after);
  response.retry_after = retry_after;
  read_headers(curl, response.headers);
}

}  // namespace tercet
