#pragma once

#include <stdexcept>
#include <stop_token>
#include <string>
#include <string_view>

namespace tercet::http {

/// It is no Error, so nothing takes it for a fault and tries again.
struct CallerLeft : std::exception {
  [[nodiscard]] const char* what() const noexcept override { return "the caller has left"; }
};

struct BadBody : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct BodyTooLarge : BadBody {
  explicit BodyTooLarge(std::size_t limit) : BadBody("the body is too large"), limit(limit) {}

  std::size_t limit;
};

/// One HTTP request, whose head has arrived, and its answer. A call may throw CallerLeft.
class Exchange {
 public:
  virtual ~Exchange() = default;

  [[nodiscard]] virtual std::string method() const = 0;
  [[nodiscard]] virtual std::string path() const = 0;                    ///< Without any query.
  [[nodiscard]] virtual std::string header(const char* name) const = 0;  ///< Empty if it is absent.

  /// The connection's socket, only to be watched for the caller's leaving.
  [[nodiscard]] virtual int descriptor() const = 0;

  /// Stops when the server drops the connection. A handler that waits should then return.
  [[nodiscard]] virtual std::stop_token dropped() const = 0;

  /// Call it at most once. Throws BadBody.
  virtual std::string read_body() = 0;

  virtual void reply(int status, std::string_view content_type, std::string body) = 0;

  /// Sends a server-sent event. The first starts an answer of status 200, in place of reply().
  virtual void send_event(std::string_view data) = 0;
  [[nodiscard]] virtual bool is_streaming() const = 0;
};

}  // namespace tercet::http
