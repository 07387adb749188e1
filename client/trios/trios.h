#pragma once

#include <atomic>
#include <deque>
#include <filesystem>
#include <functional>
#include <future>
#include <list>
#include <optional>
#include <set>
#include <string>
#include <type_traits>

#include "client/cluster/cluster.h"
#include "client/reporter.h"
#include "client/trios/trio_health.h"

namespace tercet {

/// One try at a request, at one trio. The work may set the last four fields before it throws.
struct Attempt {
  std::size_t trio;
  Cluster cluster;  ///< Its calls end with the request's timeout.
  bool is_first;

  /// When it last gave the caller something. A fault after that is waited for anew.
  std::optional<TrioHealth::Clock::time_point> progressed{};
  bool is_last = false;      ///< No attempt may follow, whatever the failure.
  bool passes_over = false;  ///< This trio cannot serve the request, but another may.
  bool gave_way = false;     ///< It lost its room to another client, so busy parties are waited for.

  /// Comes before a call that must not be repeated, and spares it a fault that is there already.
  void commit() {
    cluster.check_health();
    is_last = true;
  }
};

/// The trios that a client was given, and its one way of riding out their faults. docs/failures.md has the
/// rules. Thread-safe.
class Trios {
 public:
  using Work = std::function<void(Attempt&)>;

  /// Throws bad_input for no file, for two that name one party, and for a time out of range.
  Trios(const std::vector<std::filesystem::path>& files, const sdk::FaultOptions& options, Reporter reporter);

  [[nodiscard]] std::size_t size() const { return files_.size(); }
  [[nodiscard]] TrioSet all() const;
  [[nodiscard]] const std::string& file(std::size_t trio) const { return files_.at(trio); }
  [[nodiscard]] Cluster& cluster(std::size_t trio) { return clusters_.at(trio); }

  /// The one of these trios that `key` belongs to, whatever the order of the files.
  [[nodiscard]] std::size_t place_for(const std::string& key, const TrioSet& among) const;

  /// Calls `work` for one of these trios, and again after a fault, until it returns. It must draw a new
  /// session id and new shares each time, as Cluster's calls do. The first call is for `preferred`, if that
  /// is serving.
  void request(const TrioSet& among, const Work& work, std::optional<std::size_t> preferred = {});

  /// request(), for work that has a result.
  template <class Ask>
  auto ask(const TrioSet& among, const Ask& ask) {
    std::optional<std::invoke_result_t<Ask, Attempt&>> result;
    request(among, [&](Attempt& attempt) { result = ask(attempt); });
    return std::move(result).value();
  }

  /// Has `work` return for each of these trios that is serving. Until `is_enough()` it waits for the others,
  /// and throws if one of them never answers.
  void survey(const TrioSet& among, const Work& work, const std::function<bool()>& is_enough);

  /// A request() at each trio in turn. One's failure does not stop the rest, and is thrown at the end.
  void each(const TrioSet& among, const Work& work);

  /// From now on a request has this much patience, in seconds, and notices say that it waits.
  void outwait_outages(double patience) { long_patience_ = patience; }

  void notice(const std::string& text);

  /// Says, once, if the parties have withheld a cost.
  void note_if_unknown(const SequenceCost& cost);

  /// Calls `work`, which must not throw, on a thread of its own. The destructor waits for it.
  void run_apart(std::function<void()> work);

 private:
  class Retry;

  /// Once for each trio: overload is common, but a cheater can pose as overloaded.
  void note_busy(std::size_t trio, const Error& error);

  /// At most once a minute, however many requests wait.
  void note_waiting(const Error& error, TrioHealth::Clock::duration left);

  const sdk::FaultOptions options_;
  std::atomic<double> long_patience_ = 0;
  const Reporter reporter_;
  std::mutex noticing_;
  std::set<std::size_t> seen_busy_;
  std::atomic<bool> seen_unknown_cost_ = false;
  TrioHealth::Clock::time_point next_reminder_{};
  std::vector<std::string> files_;
  std::deque<Cluster> clusters_;
  TrioHealth health_;  // After the clusters, so that its checks end first.
  std::mutex starting_;
  std::list<std::future<void>> apart_;  // Last, since they use all the rest.
};

}  // namespace tercet
