#include "tests/models/files/http_server.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <utility>

#include "core/error.h"

namespace tercet::test {

HttpServer::HttpServer(std::function<HttpReply(const HttpRequest&)> handler)
    : handler_(std::move(handler)), listener_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  ensure(bind(listener_, generic, size) == 0 && listen(listener_, 16) == 0 &&
             getsockname(listener_, generic, &size) == 0,
         "cannot listen on loopback");
  url_ = concat("http://127.0.0.1:", ntohs(address.sin_port));
  thread_ = std::thread([this] {
    for (int connection = 0; (connection = accept(listener_, nullptr, nullptr)) >= 0; close(connection)) {
      answer(connection);
    }
  });
}

HttpServer::~HttpServer() {
  shutdown(listener_, SHUT_RDWR);
  thread_.join();
  close(listener_);
}

std::vector<HttpRequest> HttpServer::take_requests() {
  const std::lock_guard lock(mutex_);
  return std::exchange(requests_, {});
}

void HttpServer::answer(int connection) {
  std::string head;
  for (char byte = 0; !head.ends_with("\r\n\r\n"); head += byte) {
    if (recv(connection, &byte, 1, 0) != 1) return;
  }
  const auto header = [&](const std::string& name) {
    const std::size_t line = head.find("\r\n" + name + ": ");
    if (line == std::string::npos) return std::string();
    const std::size_t value = line + name.size() + 4;
    return head.substr(value, head.find('\r', value) - value);
  };
  HttpRequest request{.range = header("Range"), .authorization = header("Authorization")};
  std::istringstream(head) >> request.method >> request.path;

  const std::lock_guard lock(mutex_);
  requests_.push_back(request);
  const HttpReply reply = handler_(request);
  std::string text = concat("HTTP/1.1 ", reply.status,
                            " -\r\nConnection: close\r\nContent-Length: ", reply.body.size(), "\r\n");
  for (const auto& [name, value] : reply.headers) text += concat(name, ": ", value, "\r\n");
  text += "\r\n";
  if (request.method != "HEAD") text += reply.body.substr(0, reply.cut_after);
  send(connection, text.data(), text.size(), MSG_NOSIGNAL);
}

}  // namespace tercet::test
