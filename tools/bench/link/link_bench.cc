#include "tools/bench/link/link_bench.h"

#include <algorithm>

#include "client/cost.h"
#include "client/together.h"
#include "core/error.h"
#include "net/rpc/mesh_channel.h"
#include "tools/bench/link/link_json.h"
#include "tools/bench/link/transport.h"
#include "tools/command/terminal.h"
#include "tools/command/text.h"

namespace tercet {
namespace {

constexpr int kDefaultRepeat = 3;
constexpr int kMostConnections = 16;
constexpr std::size_t kSmallMessage = 1 << 10;
constexpr std::size_t kLargeMessage = 4 << 20;
constexpr std::size_t kLargestTransfer = 256 << 20;
constexpr std::size_t kFewestPings = 5;
constexpr std::size_t kFewestExchanges = 4;
constexpr double kPassSeconds = 0.5;

/// Party 0's or party 1's part in the measurements, which party 0 times.
class Probe {
 public:
  Probe(Channel& channel, int self, const std::optional<LinkShape>& link)
      : channel_(channel), other_(1 - self), leads_(self == 0) {
    std::size_t transfer = kLargestTransfer;
    if (link) {
      transfer = std::min<std::size_t>(transfer, link->bytes_per_second() * kPassSeconds);
      least_round_trip_seconds_ = (link->round_trip_ms - 2 * link->jitter_ms) / 1e3;
    }
    landing_.resize(std::min(kLargeMessage, transfer));
    messages_ = transfer / landing_.size();
    large_ = SharedBytes::copy_of(landing_);
    small_ = {large_.data, kSmallMessage};
  }

  /// Seconds, in rising order. A message's round says whether another will follow.
  std::vector<double> round_trips(double seconds) {
    std::vector<double> times;
    const Stopwatch all;
    for (bool more = true; more;) {
      const Stopwatch one;
      if (leads_) {
        more = times.size() + 1 < kFewestPings || all.seconds() < seconds;
        channel_.send(other_, small_, more ? 1 : 0);
        receive_small();
      } else {
        more = receive_small() == 1;
        channel_.send(other_, small_, 0);
      }
      times.push_back(one.seconds());
    }
    std::sort(times.begin(), times.end());
    return times;
  }

  /// The mean seconds of a round in which both send, and then both wait. One party may be a round ahead, so
  /// long and short rounds can alternate, and a median or an odd number of them would mislead.
  double exchange(std::size_t size, double seconds) {
    const SharedBytes message = {large_.data, size};
    const auto round = [&](bool more) {
      channel_.send(other_, message, more ? 1 : 0);
      const bool told = channel_.receive(other_, std::span(landing_).first(size)) == 1;
      return leads_ ? more : told;
    };
    round(true);  // To start together.
    const Stopwatch all;
    std::size_t rounds = 1;
    while (round(rounds < kFewestExchanges || rounds % 2 == 1 || all.seconds() < seconds)) ++rounds;
    return all.seconds() / static_cast<double>(rounds);
  }

  /// The median rate of `repeat` transfers, after one to warm up.
  double megabits(bool both_ways, int repeat) {
    transfer(both_ways);
    std::vector<double> times(repeat);
    for (double& time : times) time = transfer(both_ways);
    std::sort(times.begin(), times.end());
    return static_cast<double>(messages_ * large_.size) * 8 / 1e6 / times[times.size() / 2];
  }

 private:
  std::uint32_t receive_small() { return channel_.receive(other_, std::span(landing_).first(kSmallMessage)); }

  /// Party 0 says "go", and party 1 "done". The round trip that this takes is not counted.
  double transfer(bool both_ways) {
    const Stopwatch stopwatch;
    if (leads_) channel_.send(other_, small_, 0);
    if (!leads_) receive_small();
    for (std::size_t sent = 0; (leads_ || both_ways) && sent < messages_; ++sent)
      channel_.send(other_, large_, 0);
    for (std::size_t taken = 0; (!leads_ || both_ways) && taken < messages_; ++taken)
      channel_.receive(other_, landing_);
    if (!leads_) channel_.send(other_, small_, 0);
    if (leads_) receive_small();
    return stopwatch.seconds() - least_round_trip_seconds_;
  }

  Channel& channel_;
  const int other_;
  const bool leads_;
  double least_round_trip_seconds_ = 0;
  std::size_t messages_ = 0;  ///< In one transfer.
  std::vector<std::byte> landing_;
  SharedBytes large_;
  SharedBytes small_;
};

struct BenchLink {
  std::optional<std::string> link;
  std::optional<int> connections;
  std::optional<int> repeat;
  bool no_spin = false;
  bool json = false;

  void declare(Command command) {
    command.option(kLinkUsage, link, kLinkHelp);
    command.count("--connections N", connections,
                  "Connections for large messages (default: 1, 2, 4 and 8 in turn)");
    command.count("--repeat N", repeat, concat("Transfers to time (default: ", kDefaultRepeat, ")"));
    command.flag("--no-spin", no_spin, "Let a receiver sleep at once, even with cores to spare");
    command.flag("--json", json, "Print a JSON object for each number of connections");
  }

  void run() const {
    if (connections > kMostConnections)
      fail(ErrorKind::bad_input, "--connections is at most ", kMostConnections);
    LinkBenchOptions options = {.repeat = repeat.value_or(kDefaultRepeat), .may_spin = !no_spin};
    std::vector<std::vector<std::string>> table = {
        {"connections", "round trip, ms", "90th percentile", "one way, Mbit/s", "both ways, Mbit/s each"}};
    std::vector<std::vector<std::string>> exchanges = {{"connections"}};
    for (const std::size_t size : kExchangeKibibytes)
      exchanges[0].push_back(concat(size, " KiB each way, ms"));
    if (link) {
      const LinkShape& shape = options.link.emplace(LinkShape::parse(*link));
      table.push_back({"the shaper", decimal(shape.round_trip_ms, 3), "", decimal(shape.megabits, 0),
                       decimal(shape.megabits, 0)});
    }
    for (const int count : connections ? std::vector{*connections} : std::vector{1, 2, 4, 8}) {
      options.connections = count;
      const LinkFigures figures = bench_link(options);
      Json object = {{"connections", count},
                     {"rtt_ms", figures.round_trip_ms},
                     {"rtt_p90_ms", figures.slow_round_trip_ms},
                     {"one_way_mbit", figures.one_way_megabits},
                     {"two_way_mbit", figures.two_way_megabits},
                     {"spin_us", figures.spin_microseconds}};
      exchanges.push_back({concat(count)});
      for (std::size_t index = 0; index < kExchangeKibibytes.size(); ++index) {
        object[concat("exchange_", kExchangeKibibytes.at(index), "kib_ms")] = figures.exchange_ms.at(index);
        exchanges.back().push_back(decimal(figures.exchange_ms.at(index), 3));
      }
      if (options.link) object["link"] = link_json(*options.link);
      if (json) print(json_line(object));
      table.push_back({concat(count), decimal(figures.round_trip_ms, 3),
                       decimal(figures.slow_round_trip_ms, 3), decimal(figures.one_way_megabits, 0),
                       decimal(figures.two_way_megabits, 0)});
    }
    if (!json) print(format_table(table) + "\n" + format_table(exchanges));
  }
};

}  // namespace

LinkFigures bench_link(const LinkBenchOptions& options) {
  const std::unique_ptr<Shaper> shaper = options.link ? std::make_unique<Shaper>(*options.link) : nullptr;
  rpc::MeshOptions mesh = {.connections = options.connections};
  if (!options.may_spin) mesh.spin_time = {};
  Transport transport(mesh, shaper.get());
  if (shaper) shaper->start_shaping();

  std::array<LinkFigures, kParties> figures;
  run_together(kParties, [&](std::size_t party) {
    rpc::MeshChannel session(transport.mesh(party), "bench");
    if (party < 2) {
      Probe probe(session, static_cast<int>(party), options.link);
      const std::vector<double> times = probe.round_trips(kPassSeconds * options.repeat);
      figures.at(party) = {.round_trip_ms = 1e3 * times[times.size() / 2],
                           .slow_round_trip_ms = 1e3 * times[times.size() * 9 / 10],
                           .one_way_megabits = probe.megabits(false, options.repeat),
                           .two_way_megabits = probe.megabits(true, options.repeat),
                           .spin_microseconds = static_cast<int>(mesh.spin_time.count())};
      for (std::size_t index = 0; index < kExchangeKibibytes.size(); ++index) {
        figures.at(party).exchange_ms.at(index) =
            1e3 * probe.exchange(kExchangeKibibytes.at(index) << 10,
                                 kPassSeconds * options.repeat / kExchangeKibibytes.size());
      }
    }
    session.finish();
  });
  return figures[0];
}

void add_link_bench(Command bench) {
  bench.add<BenchLink>("link", "Time the transport between two parties, and check the link shaper",
                       "tercet bench link --link wan");
}

}  // namespace tercet
