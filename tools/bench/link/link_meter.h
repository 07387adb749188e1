#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <vector>

namespace tercet {

/// The byte counters of some links.
using LinkCounters = std::function<std::vector<std::uint64_t>()>;

/// What the loopback interface has sent, headers and other programs' traffic included. Empty where /proc does
/// not tell.
std::vector<std::uint64_t> loopback_counter();

/// Reads counters just before and after each request. Thread-safe.
class LinkMeter {
 public:
  /// A request consists of `calls` calls, which may overlap. With no `counters`, nothing is measured.
  LinkMeter(LinkCounters counters, std::size_t calls) : counters_(std::move(counters)), calls_(calls) {}

  template <class Call>
  auto around(const Call& call) {
    begin();
    auto result = call();
    end();
    return result;
  }

  /// The median, over the requests after the first, of what the busiest link carried.
  [[nodiscard]] std::optional<std::uint64_t> busiest() const;

 private:
  void begin();
  void end();

  const LinkCounters counters_;
  const std::size_t calls_;
  mutable std::mutex mutex_;
  std::size_t begun_ = 0;
  std::size_t ended_ = 0;
  std::vector<std::uint64_t> before_;
  std::vector<std::uint64_t> busiest_;  ///< Of each request.
};

}  // namespace tercet
