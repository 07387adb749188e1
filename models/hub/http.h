#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>

#include "models/hub/settings.h"

namespace tercet {

struct HttpResponse {
  long status = 0;
  std::string failure;  ///< Why there was no answer, or only part of one. Empty for a whole answer.
  std::map<std::string, std::string> headers;  ///< Lower-case names. The X- headers of redirects stay.
  std::int64_t retry_after = 0;                ///< The seconds that the server asks a client to wait.

  /// Empty if absent.
  [[nodiscard]] std::string header(const std::string& name) const;
};

/// Requests to the hub, over connections that are kept open. It follows redirects, but never from
/// https to http, and shows the token to the endpoint alone.
class HubConnection {
 public:
  /// Takes the next bytes of a body whose status is 200 or 206.
  using Receive = std::function<void(long status, std::span<const std::byte> bytes)>;

  explicit HubConnection(const HubSettings& settings);

  /// Stops at a redirect that already describes the file, as the hub's redirects to its storage do.
  HttpResponse head(const std::string& path);

  /// Asks for the bytes from `offset` on. A status of 200 means that the server sent them all.
  HttpResponse get(const std::string& path, std::uint64_t offset, const Receive& receive,
                   const std::string& query = {});

 private:
  HttpResponse follow(std::string url, std::uint64_t offset, const Receive* receive);
  void request(const std::string& url, std::uint64_t offset, const Receive* receive, HttpResponse& response);

  HubSettings settings_;
  std::unique_ptr<void, void (*)(void*)> curl_;
};

}  // namespace tercet
