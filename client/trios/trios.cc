#include "client/trios/trios.h"

#include <algorithm>
#include <numeric>

#include "client/generate/predecessors.h"
#include "client/trios/retry.h"
#include "core/digest.h"
#include "core/error.h"

namespace tercet {
namespace {

sdk::FaultOptions checked(const sdk::FaultOptions& options) {
  constexpr int kMostSeconds = 1'000'000;
  if (!(options.patience >= 0 && options.patience <= kMostSeconds))
    fail(ErrorKind::bad_input, "--patience must be from 0 to ", kMostSeconds, " seconds");
  if (options.timeout && !(*options.timeout > 0 && *options.timeout <= kMostSeconds))
    fail(ErrorKind::bad_input, "option `timeout` must be above 0, and at most ", kMostSeconds, " seconds");
  return options;
}

}  // namespace

Trios::Trios(const std::vector<std::filesystem::path>& files, const sdk::FaultOptions& options,
             Reporter reporter)
    : options_(checked(options)),
      reporter_(std::move(reporter)),
      health_(files.size(),
              [this](std::size_t trio, const std::stop_token& stop) { clusters_[trio].check_health(stop); }) {
  if (files.empty()) fail(ErrorKind::bad_input, "give at least one cluster, with --cluster FILE");
  for (const std::filesystem::path& file : files) {
    const std::string addresses = clusters_.emplace_back(file).addresses();
    for (std::size_t earlier = 0; earlier < files_.size(); ++earlier) {
      if (clusters_[earlier].addresses() != addresses) continue;
      fail(ErrorKind::bad_input, files_[earlier], " and ", file.string(),
           " name the same three parties. Give one --cluster for each trio.");
    }
    files_.push_back(file.string());
  }
}

TrioSet Trios::all() const {
  TrioSet trios(size());
  std::iota(trios.begin(), trios.end(), 0);
  return trios;
}

std::size_t Trios::place_for(const std::string& key, const TrioSet& among) const {
  return std::ranges::min(among, {}, [&](std::size_t trio) {
    return to_hex(Sha256().add(concat(clusters_[trio].addresses(), ' ', key)).finish());
  });
}

void Trios::run_apart(std::function<void()> work) {
  const std::lock_guard lock(starting_);
  apart_.remove_if(
      [](const auto& each) { return each.wait_for(std::chrono::seconds(0)) == std::future_status::ready; });
  apart_.push_back(std::async(std::launch::async, std::move(work)));
}

void Trios::request(const TrioSet& among, const Work& work, std::optional<std::size_t> preferred) {
  await_predecessors();
  Retry retry(*this, among);
  if (preferred && retry.take_if_serving(*preferred) && retry.attempt(*preferred, work)) return;
  while (const std::optional<std::size_t> trio = retry.next()) {
    if (retry.attempt(*trio, work)) return;
  }
  throw retry.failure();
}

void Trios::survey(const TrioSet& among, const Work& work, const std::function<bool()>& is_enough) {
  await_predecessors();
  Retry retry(*this, among);
  std::size_t answers = 0;
  while (const std::optional<std::size_t> trio = is_enough() ? retry.next_at_hand() : retry.next()) {
    if (retry.attempt(*trio, work)) ++answers;
  }
  if (answers < among.size() && !is_enough()) throw retry.failure();
}

void Trios::each(const TrioSet& among, const Work& work) {
  if (size() == 1) return request(among, work);
  Failures failures;
  std::string done;
  for (const std::size_t trio : among) {
    try {
      request({trio}, work);
      done += concat(done.empty() ? " It succeeded at " : ", ", file(trio));
    } catch (const Error& error) {
      failures.emplace(trio, error);
    }
  }
  if (failures.empty()) return;
  const Error error = join_failures(*this, failures);
  fail(error, error.what(), done, done.empty() ? "" : ".");
}

void Trios::note_busy(std::size_t trio, const Error& error) {
  const std::lock_guard lock(noticing_);
  if (seen_busy_.insert(trio).second) reporter_.notice(concat("trying again, because ", error.what()));
}

void Trios::note_waiting(const Error& error, TrioHealth::Clock::duration left) {
  const std::lock_guard lock(noticing_);
  if (long_patience_ == 0 || TrioHealth::Clock::now() < next_reminder_) return;
  next_reminder_ = TrioHealth::Clock::now() + std::chrono::minutes(1);
  reporter_.notice(concat("waiting up to ", std::chrono::ceil<std::chrono::minutes>(left).count(),
                          " min for the parties to come back, because ", error.what()));
}

void Trios::note_if_unknown(const SequenceCost& cost) {
  if (cost.total.bytes != 0 || seen_unknown_cost_.exchange(true)) return;
  notice(
      "bytes and rounds are not known for a request that shares a batch with another client's. Only an admin "
      "is told them.");
}

void Trios::notice(const std::string& text) {
  const std::lock_guard lock(noticing_);
  reporter_.notice(text);
}

}  // namespace tercet
