#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace tercet::test {

struct HttpRequest {
  std::string method;
  std::string path;
  std::string range;
  std::string authorization;
};

struct HttpReply {
  int status = 200;
  std::map<std::string, std::string> headers;
  std::string body;
  std::size_t cut_after = std::string::npos;  ///< Closes the connection after this much of the body.
};

/// Answers one request at a time on a free loopback port.
class HttpServer {
 public:
  explicit HttpServer(std::function<HttpReply(const HttpRequest&)> handler);
  ~HttpServer();

  [[nodiscard]] const std::string& url() const { return url_; }

  /// The requests since the last call.
  std::vector<HttpRequest> take_requests();

 private:
  void answer(int connection);

  std::function<HttpReply(const HttpRequest&)> handler_;
  int listener_;
  std::string url_;
  std::mutex mutex_;
  std::vector<HttpRequest> requests_;
  std::thread thread_;
};

}  // namespace tercet::test
