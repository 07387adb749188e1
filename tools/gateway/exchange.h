#pragma once

#include <string>
#include <string_view>

namespace tercet::gateway {

/// One HTTP request, whose head has arrived, and its answer. A call throws Cancelled if the caller has left.
class Exchange {
 public:
  virtual ~Exchange() = default;

  [[nodiscard]] virtual std::string method() const = 0;
  [[nodiscard]] virtual std::string path() const = 0;                    ///< Without any query.
  [[nodiscard]] virtual std::string header(const char* name) const = 0;  ///< Empty if it is absent.

  /// Call it once. Throws a Problem for a body that is too large or malformed. From then on the thread is
  /// Cancellable, by the caller's leaving.
  virtual std::string read_body() = 0;

  virtual void reply(int status, std::string_view content_type, std::string body) = 0;

  /// Sends a server-sent event. The first starts an answer of status 200, in place of reply().
  virtual void send_event(std::string_view data) = 0;
  [[nodiscard]] virtual bool is_streaming() const = 0;
};

}  // namespace tercet::gateway
