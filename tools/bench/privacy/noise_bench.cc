#include "tools/bench/privacy/noise_bench.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "core/error.h"
#include "privacy/noise.h"
#include "tools/command/json.h"
#include "tools/command/terminal.h"
#include "tools/command/text.h"

namespace tercet {
namespace {

constexpr int kRepeat = 7;
constexpr std::size_t kMostSamples = std::size_t{1} << 27;
constexpr double kLongEnoughSeconds = 0.05;

struct Rate {
  std::string generator;
  std::optional<int> sigma_log2;
  std::size_t samples = 0;      ///< Of one draw.
  std::vector<double> seconds;  ///< Of each draw, in rising order.

  [[nodiscard]] double per_second() const { return samples / seconds[kRepeat / 2]; }
};

/// Doubles the size of a draw until it takes long enough to time, which also warms the device up.
Rate time_draws(Rate rate, Device& device, const std::function<Buffer(std::size_t)>& draw) {
  const auto seconds_for = [&](std::size_t count) {
    const auto start = std::chrono::steady_clock::now();
    const Buffer samples = draw(count);
    device.wait();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  for (rate.samples = 1 << 12;; rate.samples *= 2) {
    seconds_for(rate.samples);  // The first draw of a size may load a library or allocate memory.
    if (rate.samples == kMostSamples || seconds_for(rate.samples) >= kLongEnoughSeconds) break;
  }
  for (int i = 0; i < kRepeat; ++i) rate.seconds.push_back(seconds_for(rate.samples));
  std::ranges::sort(rate.seconds);
  return rate;
}

std::vector<Rate> measure_rates(Device& device) {
  std::vector<Rate> rates;
  for (const int sigma_log2 : {17, 19, 21, 23}) {
    privacy::NoiseSource source(device, Key::random(), std::ldexp(1, sigma_log2));
    rates.push_back(time_draws({"discrete Gaussian", sigma_log2}, device,
                               [&](std::size_t count) { return source.draw(count); }));
  }
  std::uint64_t seed = 0;
  rates.push_back(time_draws(
      {device.name() == "cpu" ? "standard library normal" : "cuRAND normal"}, device,
      [&](std::size_t count) { return device.predictable_numbers(Distribution::normal, ++seed, count); }));
  return rates;
}

struct BenchNoise {
  std::optional<std::string> device_choice;
  bool json = false;

  void declare(Command command) {
    command.choice("--device", device_choice, {"auto", "cpu", "cuda"},
                   "What draws the samples (default: auto)");
    command.flag("--json", json, "Print a JSON object for each generator");
  }

  void run() const {
    const std::unique_ptr<Device> device = open_device(parse_device_choice(device_choice.value_or("auto")));
    std::vector<std::vector<std::string>> table = {
        {"generator", "sigma", "million samples a second", "samples a draw"}};
    for (const Rate& rate : measure_rates(*device)) {
      if (json) {
        print(json_line({{"generator", rate.generator},
                         {"sigma", 1 << rate.sigma_log2.value_or(0)},
                         {"samples_per_second", rate.per_second()},
                         {"samples", rate.samples},
                         {"seconds", rate.seconds[kRepeat / 2]},
                         {"min_seconds", rate.seconds.front()},
                         {"max_seconds", rate.seconds.back()},
                         {"repeat", kRepeat},
                         {"device", device->name()}}));
      }
      table.push_back({rate.generator, rate.sigma_log2 ? concat("2^", *rate.sigma_log2) : "1",
                       decimal(rate.per_second() / 1e6, 2), concat(rate.samples)});
    }
    if (!json)
      print(concat(format_table(table), "Medians of ", kRepeat, " draws, on ", device->name(), ".\n"));
  }
};

}  // namespace

void add_noise_bench(Command bench) {
  bench.add<BenchNoise>("noise",
                        "Time the privacy noise sampler, beside a normal generator that is not secure",
                        "tercet bench noise --json");
}

}  // namespace tercet
