#include "party/collection/snapshot.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <set>
#include <tuple>
#include <utility>

#include "core/error.h"
#include "party/collection/agreement.h"
#include "privacy/coin_toss.h"
#include "privacy/noise.h"

namespace tercet::collection {
namespace {

/// How one party's records differ from those of the other two.
struct Difference {
  std::uint64_t lacking = 0;  ///< Both others hold them.
  std::uint64_t extra = 0;    ///< Neither does.
};

Difference difference_at(const std::optional<Holdings>& holdings, int party) {
  Difference found;
  if (!holdings) return found;
  const std::vector<Digest>& own = holdings->at(party);
  for (const Digest& mark : own) found.extra += count_holders(holdings, mark) == 1 ? 1 : 0;
  for (const Digest& mark : holdings->at(next_party(party))) {
    if (count_holders(holdings, mark) == 2 && !std::binary_search(own.begin(), own.end(), mark))
      ++found.lacking;
  }
  return found;
}

[[noreturn]] void refuse(const JointCall& joint, const Settings& collection,
                         const std::optional<Holdings>& holdings) {
  const bool suspects = detects_cheating(joint.protocol());
  std::string findings;
  for (int party = 0; party < kParties; ++party) {
    const auto [lacking, extra] = difference_at(holdings, party);
    if (lacking != 0) {
      findings +=
          concat(" Party ", party, suspects ? " denies holding " : " lacks ", lacking,
                 " that the other two hold: rebuild it with `tercet cluster recover --party ", party, "`.");
    } else if (extra != 0) {
      findings += concat(" Party ", party, " alone holds ", extra,
                         ": if they were withdrawn, `tercet cluster recover --party ", party,
                         "` erases them. If the other two have lost them, restore one of those instead.");
    }
  }
  fail(suspects ? ErrorKind::cheating : ErrorKind::refused, "the parties hold different records of ",
       collection.title(), ", so nothing was released or charged.", findings,
       " But if a withdrawal was interrupted, first repeat that command.");
}

/// Marks which of one subject's records count. Contributors take turns, so that none can crowd out another's.
/// Within a turn the marks decide: they hash a tag that the parties drew, so no choice of id helps.
void apply_cap(const std::vector<std::string>& contributors, std::span<const Digest> marks, std::size_t cap,
               std::vector<bool>& counts) {
  const std::size_t first = counts.size();
  counts.resize(first + contributors.size(), cap == 0);
  std::map<std::string_view, std::size_t> seen;
  std::vector<std::tuple<std::size_t, Digest, std::size_t>> order;
  order.reserve(contributors.size());
  for (std::size_t i = 0; i < contributors.size(); ++i)
    order.emplace_back(seen[contributors[i]]++, marks[first + i], first + i);
  std::sort(order.begin(), order.end());
  for (std::size_t i = 0; i < std::min(cap, order.size()); ++i) counts[std::get<2>(order[i])] = true;
}

}  // namespace

Snapshot take_snapshot(JointCall& joint, Store& store, const Settings& collection, int cap) {
  std::vector<std::int64_t> rows;
  std::vector<Digest> marks;
  std::vector<bool> counts;
  std::string subject;
  std::vector<std::string> contributors;  // Of the subject's records so far.
  std::set<std::string> everyone;
  const auto end_subject = [&] { apply_cap(std::exchange(contributors, {}), marks, cap, counts); };
  store.each_record(collection, [&](std::int64_t row, const Record& record) {
    if (cap == 0 || record.subject != subject) end_subject();
    subject = record.subject;
    contributors.push_back(record.contributor);
    if (cap != 0) everyone.insert(record.contributor);
    rows.push_back(row);
    marks.push_back(record.mark());
  });
  end_subject();

  const std::optional<Holdings> holdings = compare_marks(joint, marks);
  store.set_missing(collection, difference_at(holdings, joint.peers().self()).lacking);
  if (holdings) {
    joint.exchange({});  // The first to fail would end the call before the others had taken note.
    refuse(joint, collection, holdings);
  }

  Snapshot snapshot;
  snapshot.most = rows.size();
  snapshot.fewest = everyone.size() > 1 ? 1 : snapshot.most;
  Sha256 hash;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (!counts[i]) continue;
    snapshot.rows.push_back(rows[i]);
    hash.add(marks[i]);
  }
  snapshot.digest = to_hex(hash.finish());
  return snapshot;
}

std::uint64_t noised_count(JointCall& joint, const Device& device, const Snapshot& snapshot, int cap,
                           const privacy::Charge& charge) {
  if (snapshot.fewest == snapshot.most) return snapshot.most;
  constexpr int kFraction = 16;
  const double sigma = std::ldexp(std::numbers::sqrt3 * cap / std::sqrt(charge.shift_squared), kFraction);
  const std::unique_ptr<Device> queue = device.fork();
  // The parties know the count, so one sample that they all know serves.
  const Key common(Sha256().add(draw_id(joint)).finish());
  const Key key = privacy::noise_keys(joint.peers(), {common, common}, joint.protocol()).next;
  privacy::NoiseSource source(*queue, key, std::clamp(sigma, privacy::kLeastSigma, privacy::kMostSigma));
  const auto sample = static_cast<std::int64_t>(queue->download_words(source.draw(1)).at(0));
  const std::int64_t count = std::ssize(snapshot.rows) + ((sample + (1 << (kFraction - 1))) >> kFraction);
  return std::clamp(count, static_cast<std::int64_t>(snapshot.fewest),
                    static_cast<std::int64_t>(snapshot.most));
}

}  // namespace tercet::collection
