#include "party/monitor/pages.h"

#include <gmock/gmock.h>
#include <sys/socket.h>

#include <atomic>
#include <future>
#include <list>

#include "tests/party/scrape.h"

namespace tercet::test {
namespace {

using namespace std::chrono_literals;
using testing::EndsWith;
using testing::StartsWith;

TEST(MonitorServer, AStalledReadingKeepsNoProbeOutAndHoldsNoScraperPastItsTime) {
  const rpc::Address address = rpc::free_loopback_addresses()[0];
  std::atomic<int> readings = 0;
  std::optional<std::promise<void>> stall(std::in_place);
  const auto metrics = [&, released = stall->get_future().share()] {
    ++readings;
    released.wait();
    return "read\n";
  };
  const MonitorServer server(address, {metrics, [] { return "starting"; }});

  std::list<Descriptor> scrapers;
  const std::string_view request = "GET /metrics HTTP/1.1\r\n\r\n";
  for (int count = 0; count < 200; ++count)
    send(scrapers.emplace_back(connect_to(address)).get(), request.data(), request.size(), MSG_NOSIGNAL);
  const auto start = std::chrono::steady_clock::now();
  EXPECT_THAT(http_get(address, "/healthz"), StartsWith("HTTP/1.1 200"));
  EXPECT_THAT(http_get(address, "/readyz"),
              testing::AllOf(StartsWith("HTTP/1.1 503"), EndsWith("starting\n")));
  char none = 0;
  EXPECT_LE(read(scrapers.front().get(), &none, 1), 0);
  EXPECT_LT(std::chrono::steady_clock::now() - start, 9s);
  EXPECT_EQ(read(scrapers.back().get(), &none, 1), 0);
  EXPECT_GT(std::chrono::steady_clock::now() - start, 9s);
  EXPECT_EQ(readings, 1);

  stall.reset();
  EXPECT_THAT(http_get(address, "/metrics"), EndsWith("\r\n\r\nread\n"));
}

}  // namespace
}  // namespace tercet::test
