#include "party/collection/clear_records.h"

#include "api/privacy_wire.h"
#include "party/store/same_model.h"

namespace tercet::collection {
namespace {

struct Candidate {
  std::size_t place = 0;  ///< In the batch.
  std::int64_t row = 0;
  RecordShares differences{};  ///< Its stored tokens and length, less those that were sent.
};

void take_differences(Store& store, const Addition& addition, std::span<Candidate> candidates) {
  const Settings& collection = addition.collection;
  const BatchShare& batch = addition.batch;
  const ModelCard card = card_from_json(store.card(collection));
  const RecordParts parts = record_parts(card, collection.layout);
  const RecordShares sent = {expand(batch.share[0], batch.words()), expand(batch.share[1], batch.words())};
  for (Candidate& each : candidates) {
    const RecordShares held =
        store.read(collection, std::span(&each.row, 1), record_words(card, collection.layout));
    for (std::size_t side = 0; side < 2; ++side) {
      const std::span stored = std::span(held.at(side)).subspan(parts.logits + parts.embedding);
      std::vector<std::uint64_t>& words = each.differences.at(side);
      for (std::size_t i = 0; i < parts.ids; ++i)
        words.push_back(stored[i] - sent.at(side)[each.place * parts.ids + i]);
      words.push_back(stored[parts.ids] - sent.at(side)[batch.words() - batch.records + each.place]);
    }
  }
}

bool are_unchanged(JointCall& joint, std::span<const Candidate> candidates) {
  // Shifted, so that they count modulo 2^63.
  std::vector<std::uint64_t> minuends;
  std::vector<std::uint64_t> subtrahends;
  for (const Candidate& each : candidates) {
    const auto& [first, second] = each.differences;
    for (std::size_t i = 0; i < first.size(); ++i) {
      minuends.push_back((first[i] + second[i]) << 1);
      subtrahends.push_back((0 - second[i]) << 1);
    }
  }
  return are_all_zero(joint, minuends, subtrahends);
}

}  // namespace

void compare_clear_records(JointCall& joint, Store& store, const Addition& addition,
                           std::span<Outcome> outcomes) {
  std::vector<Candidate> candidates;
  for (std::size_t place = 0; place < outcomes.size(); ++place) {
    const Record& record = addition.records[place];
    if (outcomes[place] != Outcome::present || is_keyed(record.id)) continue;
    outcomes[place] = Outcome::conflict;
    store.each_with_id(addition.collection, record.id, [&](std::int64_t row, const Record& found) {
      if (addition.collection.layout.terms && found.subject == record.subject)
        candidates.push_back({place, row});
    });
  }
  if (candidates.empty()) return;
  take_differences(store, addition, candidates);
  const bool all = are_unchanged(joint, candidates);
  for (const Candidate& each : candidates) {
    if (all || are_unchanged(joint, std::span(&each, 1))) outcomes[each.place] = Outcome::present;
  }
}

}  // namespace tercet::collection
