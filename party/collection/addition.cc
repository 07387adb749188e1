#include "party/collection/addition.h"

#include <algorithm>
#include <map>
#include <set>

#include "api/privacy_wire.h"
#include "core/error.h"
#include "party/collection/agreement.h"
#include "party/collection/clear_records.h"
#include "runtime/collect/search.h"

namespace tercet::collection {
namespace {

/// What a party says of an id that is in the clear and not the caller's, whether or not another has it.
constexpr char kUnkeyed = 'u';

/// Two forms of one subject would each have the cap, and a withdrawal would find only one.
void check_subjects(Store& store, const Addition& addition) {
  const Settings& collection = addition.collection;
  if (collection.layout.records_per_subject == 0) return;
  bool has_key = false;
  store.each_of_subject(collection.id_keys(), kSubjectKey,
                        [&](std::int64_t /*row*/, const Record& /*key*/) { has_key = true; });
  const auto fits = [&](const Record& record) { return record.subject.starts_with(kKeyedPrefix) == has_key; };
  if (std::ranges::all_of(addition.records, fits) && (has_key || store.count(collection.id) != 0)) return;
  fail(ErrorKind::refused, "these subjects are not hashed under the key of ", collection.title(),
       ", so nothing was added. Repeat the command.");
}

/// What this party holds that bears on an addition.
struct Held {
  std::map<std::string, Record> related;  ///< By id.
  std::string foreign;                    ///< For each new record, whether another contributor has its id.
};

Held look_up(Store& store, const Addition& addition) {
  const Settings& collection = addition.collection;
  const int cap = collection.layout.records_per_subject;
  std::map<std::string, Record> related;
  std::set<std::string> subjects;
  std::string foreign;
  for (const Record& record : addition.records) {
    foreign += is_keyed(record.id) ? '0' : kUnkeyed;
    store.each_with_id(collection, record.id, [&](std::int64_t /*row*/, const Record& found) {
      const bool is_own = found.contributor == record.contributor;
      if (!is_own && !is_keyed(record.id)) return;
      related[found.id] = found;
      if (foreign.back() != '1') foreign.back() = is_own ? '0' : '1';
    });
    if (cap == 0 || !subjects.insert(record.subject).second) continue;
    // What others hold of a subject must not show. A release applies the cap to all contributors together.
    store.each_of_subject(collection, record.subject, [&](std::int64_t /*row*/, const Record& found) {
      if (found.contributor == record.contributor) related[found.id] = found;
    });
  }
  return {std::move(related), std::move(foreign)};
}

/// What would become of each record now. All three parties come to the same answer.
std::vector<Outcome> judge(JointCall& joint, Store& store, const Addition& addition) {
  const Settings& collection = addition.collection;
  const int cap = collection.layout.records_per_subject;
  Held held;
  store.reading([&] { held = look_up(store, addition); });
  const std::map<std::string, Record>& related = held.related;
  const std::string& foreign = held.foreign;

  std::vector<Digest> marks;
  marks.reserve(related.size());
  for (const auto& [id, record] : related) marks.push_back(record.mark());
  const std::optional<Holdings> holdings = compare_marks(joint, marks);
  std::set<std::string_view> counting;
  std::set<std::string_view> named;
  std::map<std::string, int> of_subject;
  for (const auto& [id, record] : related) {
    if (count_holders(holdings, record.mark()) != kParties) continue;
    counting.insert(id);
    named.insert(naming_part(id));
    ++of_subject[record.subject];
  }

  // Even a record that only some hold stays its contributor's: it may be all that is left after a lost disk.
  const std::array<std::string, kParties> foreign_at = joint.exchange(foreign);
  const auto agrees = [&](const std::string& said) {
    return std::ranges::equal(said, foreign,
                              [](char one, char other) { return (one == '1') == (other == '1'); });
  };
  if (detects_cheating(joint.protocol()) && !std::ranges::all_of(foreign_at, agrees)) {
    fail(ErrorKind::cheating, "the parties differ on whether another contributor has one of these ids in ",
         collection.title(),
         ", so nothing was added. If adding or removing that record was interrupted, repeat "
         "that command.");
  }
  std::vector<Outcome> outcomes;
  for (const Record& record : addition.records) {
    const std::size_t place = outcomes.size();
    const auto saying = [&](char word) {
      return std::ranges::count_if(
          foreign_at, [&](const std::string& said) { return place < said.size() && said[place] == word; });
    };
    // A clear id serves only to repair a record that two parties hold as the caller's.
    outcomes.push_back(saying('1') > 0 || saying(kUnkeyed) > 1          ? Outcome::taken
                       : counting.contains(record.id)                   ? Outcome::present
                       : named.contains(naming_part(record.id))         ? Outcome::conflict
                       : cap != 0 && ++of_subject[record.subject] > cap ? Outcome::subject_full
                                                                        : Outcome::added);
  }
  return outcomes;
}

BatchShare select_records(const BatchShare& batch, const std::vector<std::size_t>& chosen) {
  const std::size_t tokens = batch.tokens;
  BatchShare part = {static_cast<int>(chosen.size()), batch.tokens, {}, batch.pooled_from};
  for (std::size_t side = 0; side < 2; ++side) {
    const std::vector<std::uint64_t> words = expand(batch.share.at(side), batch.words());
    std::vector<std::uint64_t>& kept = part.share.at(side).words;
    const std::uint64_t* section = words.data();
    for (const std::size_t width : {tokens, tokens, std::size_t{1}}) {  // Ids, type ids and lengths.
      for (const std::size_t record : chosen) {
        kept.insert(kept.end(), section + record * width, section + (record + 1) * width);
      }
      section += batch.records * width;
    }
  }
  return part;
}

}  // namespace

std::vector<Outcome> add_records(JointCall& joint, Store& store, Addition addition) {
  const Settings& collection = addition.collection;
  std::map<std::size_t, HeldRecord> computed;

  // Others may change the collection while the model runs, so the records are judged again afterwards.
  for (;;) {
    std::vector<std::size_t> missing;
    {
      const CollectionLock locked(joint, store, collection);
      check_subjects(store, addition);
      std::vector<Outcome> outcomes = judge(joint, store, addition);
      std::vector<HeldRecord> ready;
      for (std::size_t i = 0; i < outcomes.size(); ++i) {
        if (outcomes[i] != Outcome::added) continue;
        if (computed.contains(i)) {
          ready.push_back(computed.at(i));
        } else {
          missing.push_back(i);
        }
      }
      if (missing.empty()) {
        const std::uint64_t most = collection.layout.searchable ? kMostSearched : privacy::kMostRecords;
        if (!ready.empty() && !store.has_at_most(collection, most - ready.size())) {
          fail(ErrorKind::refused, collection.title(), " is full: it holds up to ", most,
               " records. Make another.");
        }
        compare_clear_records(joint, store, addition, outcomes);
        put_together(joint, store, collection, ready);
        return outcomes;
      }
    }

    joint.confirm(to_hex(std::as_bytes(std::span(missing))));
    const std::string tag = draw_id(joint);  // No contributor can get two sharings under one tag.
    const RecordShares shares = addition.contribute(select_records(addition.batch, missing));
    const std::size_t words = shares[0].size() / missing.size();
    for (std::size_t i = 0; i < missing.size(); ++i) {
      HeldRecord& held = computed[missing[i]];
      held.record = addition.records[missing[i]];
      held.record.tag = tag;
      for (std::size_t side = 0; side < 2; ++side) {
        const std::span part = std::span(shares.at(side)).subspan(i * words, words);
        held.components.at(side).assign(part.begin(), part.end());
      }
    }
  }
}

}  // namespace tercet::collection
