#include "tests/party/scrape.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include "core/error.h"

namespace tercet::test {

Descriptor connect_to(const rpc::Address& address) {
  Descriptor connection(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in target = {AF_INET, htons(address.port), {htonl(INADDR_LOOPBACK)}};
  ensure(connect(connection.get(), reinterpret_cast<const sockaddr*>(&target), sizeof target) == 0,
         "cannot connect to ", address.text());
  return connection;
}

std::string http_get(const rpc::Address& address, const std::string& path) {
  const Descriptor connection = connect_to(address);
  const std::string request = "GET " + path + " HTTP/1.1\r\nHost: test\r\n\r\n";
  send(connection.get(), request.data(), request.size(), MSG_NOSIGNAL);
  std::string response;
  std::array<char, 4096> part{};
  for (ssize_t size = 0; (size = read(connection.get(), part.data(), part.size())) > 0;)
    response.append(part.data(), size);
  return response;
}

double metric(const rpc::Address& address, const std::string& series) {
  const std::string page = http_get(address, "/metrics");
  const std::size_t at = page.find('\n' + series + ' ');
  ensure(at != std::string::npos, "there is no ", series);
  return std::stod(page.substr(at + series.size() + 2));
}

}  // namespace tercet::test
