#include <netinet/in.h>
#include <sys/socket.h>

#include <future>
#include <random>

#include "client/cost.h"
#include "core/descriptor.h"
#include "core/error.h"
#include "tests/support/errors.h"
#include "tools/bench/link/link_bench.h"
#include "tools/bench/link/link_meter.h"
#include "tools/bench/link/shaper.h"

namespace tercet {
namespace {

using test::fails_with;

std::string pattern(std::size_t size, unsigned seed) {
  std::minstd_rand random(seed + 1);
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random() >> 8);
  return bytes;
}

void write_and_close(const Descriptor& socket, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count =
        send(socket.get(), bytes.data(), std::min<std::size_t>(bytes.size(), 9890), MSG_NOSIGNAL);
    ASSERT_GT(count, 0);
    bytes.remove_prefix(count);
  }
  shutdown(socket.get(), SHUT_WR);
}

std::string read_to_end(const Descriptor& socket) {
  std::string bytes;
  std::array<char, 4096> block{};
  for (ssize_t count = 0; (count = recv(socket.get(), block.data(), block.size(), 0)) > 0;)
    bytes.append(block.data(), count);
  return bytes;
}

/// A shaper, and a listening socket that stands for party 1.
class Shaped {
 public:
  explicit Shaped(const LinkShape& shape) : shaper(std::make_unique<Shaper>(shape)) {
    sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    ensure(bind(listener.get(), generic, size) == 0 && getsockname(listener.get(), generic, &size) == 0,
           "no port");
    const rpc::Address own = {"127.0.0.1", ntohs(address.sin_port)};
    entrance_ = shaper->detour(0, {own, own, own})[1].port;
    shaper->start_shaping();
  }

  [[nodiscard]] Descriptor dial() const {
    Descriptor caller(socket(AF_INET, SOCK_STREAM, 0));
    const sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(entrance_), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    ensure(connect(caller.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0,
           "no shaper");
    return caller;
  }

  /// Party 0's and party 1's ends of a new connection.
  [[nodiscard]] std::array<Descriptor, 2> join() const {
    listen(listener.get(), 4);
    Descriptor caller = dial();
    return {std::move(caller), Descriptor(accept(listener.get(), nullptr, nullptr))};
  }

  const Descriptor listener{socket(AF_INET, SOCK_STREAM, 0)};
  std::unique_ptr<Shaper> shaper;

 private:
  int entrance_ = 0;
};

TEST(LinkShape, ReadsNamesAndNumbers) {
  EXPECT_EQ(LinkShape::parse("lan").text(), "10000 Mbit/s, 0.2 ms round trip");
  EXPECT_EQ(LinkShape::parse("metro").text(), "5000 Mbit/s, 2 ms round trip");
  EXPECT_EQ(LinkShape::parse("wan").text(), "400 Mbit/s, 40 ms round trip");
  EXPECT_EQ(LinkShape::parse("12.5, 80,2").text(), "12.5 Mbit/s, 80 ms round trip, 2 ms jitter");
  for (const char* name : {"lan", "metro", "wan"}) EXPECT_EQ(link_name(LinkShape::parse(name).kind()), name);
  EXPECT_EQ(LinkShape::parse("1000,0.9").kind(), LinkKind::lan);
  EXPECT_EQ(LinkShape::parse("1000,1").kind(), LinkKind::metro);
  EXPECT_EQ(LinkShape::parse("1000,4.9").kind(), LinkKind::metro);
  EXPECT_EQ(LinkShape::parse("1000,5").kind(), LinkKind::wan);
  EXPECT_DOUBLE_EQ(LinkShape::parse("wan").predict_seconds(100, 150'000'000), 2 + 3);
}

TEST(LinkShape, NamesWhatIsWrong) {
  const std::vector<std::array<std::string, 2>> cases = {
      {"", "Give lan"},        {"fast", "Give lan"},         {"100", "Give lan"},      {"100,", "Give lan"},
      {"100,5ms", "Give lan"}, {"100,5,1,1", "Give lan"},    {"0,5", "the rate"},      {"nan,5", "the rate"},
      {"inf,5", "the rate"},   {"100,-1", "the round trip"}, {"100,5,3", "the jitter"}};
  for (const auto& each : cases)
    EXPECT_THAT([&] { LinkShape::parse(each[0]); }, fails_with(ErrorKind::bad_input, each[1])) << each[0];
}

TEST(Shaper, ConnectionsShareTheRateAndKeepTheirBytesInOrder) {
  constexpr std::size_t kSize = 500'003;
  const Shaped shaped({.megabits = 80, .round_trip_ms = 10, .jitter_ms = 5});
  const std::array connections = {shaped.join(), shaped.join(), shaped.join()};
  const Stopwatch stopwatch;
  std::vector<std::future<void>> work;
  for (unsigned index = 0; index < 6; ++index) {
    const std::array<Descriptor, 2>& ends = connections.at(index / 2);
    work.push_back(std::async(std::launch::async,
                              [&, index] { write_and_close(ends.at(index % 2), pattern(kSize, index)); }));
    work.push_back(std::async(std::launch::async, [&, index] {
      EXPECT_TRUE(read_to_end(ends.at(1 - index % 2)) == pattern(kSize, index));
    }));
  }
  for (std::future<void>& each : work) each.get();
  EXPECT_GE(stopwatch.seconds(), 3 * kSize / 10e6);
  std::vector<std::uint64_t> carried = shaped.shaper->carried();
  std::erase(carried, 0);
  EXPECT_THAT(carried, testing::ElementsAre(3 * kSize, 3 * kSize));
}

TEST(Shaper, HoldsLittleForAReceiverThatDoesNotReadAndStillStops) {
  constexpr std::size_t kFarTooMuch = 128 << 20;
  Shaped shaped(LinkShape::parse("lan"));
  const std::array<Descriptor, 2> ends = shaped.join();
  const timeval patience = {.tv_usec = 100'000};
  setsockopt(ends[0].get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  const std::string block(1 << 16, 'x');
  std::size_t sent = 0;
  while (sent < kFarTooMuch && send(ends[0].get(), block.data(), block.size(), MSG_NOSIGNAL) > 0)
    sent += block.size();
  EXPECT_LT(sent, kFarTooMuch);
  shaped.shaper.reset();
  EXPECT_LE(read_to_end(ends[1]).size(), sent);
}

TEST(Shaper, HangsUpUntilThePartyListens) {
  const Shaped shaped(LinkShape::parse("wan"));
  EXPECT_EQ(read_to_end(shaped.dial()), "");
  const std::array<Descriptor, 2> ends = shaped.join();
  write_and_close(ends[0], "hello");
  EXPECT_EQ(read_to_end(ends[1]), "hello");
}

TEST(LinkBench, NeverBeatsTheShaper) {
  const LinkFigures figures = bench_link({.link = LinkShape{20, 6}, .connections = 2});
  EXPECT_GE(figures.round_trip_ms, 6);
  for (std::size_t index = 0; index < kExchangeKibibytes.size(); ++index)
    EXPECT_GE(figures.exchange_ms.at(index), 3 + kExchangeKibibytes.at(index) * 8.192 / 20);
  for (const double megabits : {figures.one_way_megabits, figures.two_way_megabits})
    EXPECT_THAT(megabits, testing::AllOf(testing::Gt(0), testing::Le(20)));
}

TEST(LinkMeter, CountsTheBusiestLinkDuringTimedRequestsOnly) {
  std::vector<std::uint64_t> links = {0, 0};
  LinkMeter meter([&] { return links; }, 2);
  for (const std::uint64_t bytes : {1000, 7, 30, 5}) {
    links[0] += 500;
    meter.around([&] { return links[0] += bytes; });
    meter.around([&] { return links[1] += 2 * bytes; });
  }
  EXPECT_EQ(meter.busiest(), 14);
}

}  // namespace
}  // namespace tercet
