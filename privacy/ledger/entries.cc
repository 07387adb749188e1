#include "privacy/ledger/entries.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "core/error.h"
#include "privacy/exchange.h"

namespace tercet::privacy {
namespace {

static_assert(sizeof(Entry) == 160);

/// Far above any budget.
constexpr double kMostCharge = 1e30;

/// Entries in one message.
constexpr std::uint64_t kBatch = 4096;

struct Summary {
  Digest position{};
  std::uint64_t entries = 0;
};

std::size_t batch_size(std::uint64_t entries, std::uint64_t start) {
  return start < entries ? std::min(kBatch, entries - start) : 0;
}

}  // namespace

Digest Entry::id() const {
  return Sha256().add("tercet ledger entry 1").add(bytes_of(*this)).finish();
}

bool Entry::valid() const {
  for (const double part : {charge.shift_squared, charge.pure_epsilon, charge.samples}) {
    if (std::signbit(part) || !(part <= kMostCharge)) return false;
  }
  return is_debit() || (request == Digest{} && parameters == Digest{} && charge == Charge{} && records == 0);
}

Digest Entries::position() const {
  Sha256 hash;
  hash.add("tercet ledger position 1");
  for (const auto& [id, entry] : entries_) hash.add(id);
  return hash.finish();
}

Spending Entries::spending() const {
  std::vector<Charge> charges;
  for (const auto& [id, entry] : entries_) {
    if (entry.is_debit()) charges.push_back(entry.charge);
  }
  std::ranges::sort(charges, {}, [](const Charge& charge) {
    return std::tuple(charge.shift_squared, charge.pure_epsilon, charge.samples);
  });
  Spending total{.releases = charges.size()};
  for (const Charge& charge : charges) total.charge = total.charge + charge;
  return total;
}

bool Entries::conflicts(const Digest& request, const Digest& parameters) const {
  return std::ranges::any_of(entries_, [&](const auto& item) {
    return item.second.request == request && item.second.parameters != parameters;
  });
}

bool Entries::may_open(const Digest& debit, const Digest& agreement) const {
  return entries_.contains(debit) && std::ranges::none_of(entries_, [&](const auto& item) {
           return item.second.opens == debit && item.second.agreement != agreement;
         });
}

std::optional<Entry> Entries::unused_debit(const Entry& wanted) const {
  // An answer that is not stored has no opening, though it may have left.
  if (wanted.request == Digest{}) return std::nullopt;
  std::map<Digest, Entry> candidates;
  for (const auto& [id, entry] : entries_) {
    if (entry.request == wanted.request && entry.parameters == wanted.parameters &&
        entry.charge.shift_squared >= wanted.charge.shift_squared &&
        entry.charge.pure_epsilon >= wanted.charge.pure_epsilon &&
        entry.charge.samples >= wanted.charge.samples) {
      candidates.emplace(id, entry);
    }
  }
  for (const auto& [id, entry] : entries_) candidates.erase(entry.opens);
  if (candidates.empty()) return std::nullopt;
  return candidates.begin()->second;
}

std::vector<Entry> reconcile(Peers& peers, Entries& own) {
  const Summary summary{own.position(), own.by_id().size()};
  const std::array<Summary, kParties> summaries = announce(peers, summary);

  // Each pair decides by what its two have told each other, so the third cannot put them out of step.
  std::vector<int> differing;
  std::uint64_t longest = summary.entries;
  for (int party = 0; party < kParties; ++party) {
    const auto& [position, entries] = summaries.at(party);
    if (position == summary.position) continue;
    if (entries > 2 * kMostEntries) {
      fail(ErrorKind::cheating, "party ", party, " claims more entries than a ledger can hold");
    }
    differing.push_back(party);
    longest = std::max(longest, entries);
  }
  if (differing.empty()) return {};

  std::vector<Entry> offered;
  for (const auto& [id, entry] : own.by_id()) offered.push_back(entry);
  std::vector<Entry> copied;
  for (std::uint64_t start = 0; start < longest; start += kBatch) {
    if (const std::size_t size = batch_size(offered.size(), start); size > 0) {
      const auto message = SharedBytes::copy_of(std::as_bytes(std::span(offered).subspan(start, size)));
      for (const int party : differing) peers.send(party, message, Phase::online);
    }
    for (const int party : differing) {
      std::vector<Entry> batch(batch_size(summaries.at(party).entries, start));
      if (!batch.empty()) peers.receive(party, std::as_writable_bytes(std::span(batch)));
      for (const Entry& entry : batch) {
        if (!entry.valid())
          fail(ErrorKind::cheating, "party ", party, " sent a ledger entry that is not valid");
        if (own.add(entry)) copied.push_back(entry);
      }
    }
  }
  return copied;
}

}  // namespace tercet::privacy
