#include <algorithm>
#include <utility>

#include "party/collection/agreement.h"
#include "party/collection/resharing.h"
#include "party/upkeep/collections.h"
#include "party/upkeep/pages.h"

namespace tercet::upkeep {
namespace {

/// Known to the three parties, and on no disk.
Key draw_common_key(const Step& step) {
  Digest nonce{};
  random_bytes(nonce);
  Sha256 hash;
  hash.add("tercet refresh key 1");
  for (const std::string& each : step.broadcast(to_hex(nonce))) hash.add(concat(each.size(), ':')).add(each);
  return Key(hash.finish());
}

/// What this party has come across in a collection.
struct Findings {
  bool unsealed = false;
  std::size_t unmatched = 0;  ///< Records that another party lacks,
  std::string examples;       ///< and the first ids.
};

void refresh_page(const Step& step, collection::Store& store, Pages& pages, Findings& findings) {
  constexpr std::size_t kExamples = 10;
  const Pages::Page page = pages.next();
  const std::array<std::set<Digest>, kParties> marks = compare(step, page);
  std::vector<collection::HeldRecord> records;
  for (auto& [mark, held] : pages.read(page)) {
    if (!held.seal && !std::exchange(findings.unsealed, true))
      step.meet_unsealed("a record of " + pages.shelf().title());
    if (std::ranges::all_of(marks,
                            [&own = mark](const std::set<Digest>& each) { return each.contains(own); })) {
      records.push_back(std::move(held));
    } else if (findings.unmatched++ < kExamples) {
      findings.examples += concat(" \"", held.record.id, '"');
    }
  }
  if (records.empty()) return;

  const std::string tag = collection::draw_id(step.joint);
  const Key key = draw_common_key(step);
  for (std::size_t i = 0; i < records.size(); ++i) {
    records[i].record.tag = tag;
    collection::add_zero(key, i, step.self(), records[i].components);
  }
  put_together(step.joint, store, pages.shelf(), records);
  step.reply.set_refreshed(step.reply.refreshed() + records.size());
}

}  // namespace

void refresh_collection(const Step& step, collection::Store& store, const std::string& name) {
  const std::vector<collection::Settings> found = store.find(name);
  if (!step.joint.all_say(found.empty() ? "" : found[0].fingerprint())) {
    fail(ErrorKind::refused, "the parties do not hold the same collection \"", name,
         "\". Rebuild a lost party with `tercet cluster recover`, or delete the collection.");
  }
  if (found.empty()) return;
  Findings findings;
  for (Pages& pages : pages_of(step, store, found[0])) {
    while (!pages.done()) {
      const collection::CollectionLock locked(step.joint, store, found[0]);
      refresh_page(step, store, pages, findings);
    }
  }
  step.joint.confirm("refreshed " + found[0].id);
  if (findings.unmatched == 0) return;
  fail(ErrorKind::refused, "another party lacks ", findings.unmatched, " of its records or answers in ",
       found[0].title(), ", which do not count and were not refreshed:", findings.examples,
       ". If adding or removing them was interrupted, remove them and repeat this command. Otherwise that "
       "party has lost them, or denies them.");
}

}  // namespace tercet::upkeep
