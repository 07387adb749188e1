#include "party/upkeep/pages.h"

#include <cstring>

namespace tercet::upkeep {

Pages::Page Pages::next() {
  std::vector<std::pair<std::int64_t, collection::Record>> listed;
  store_.each_after(shelf_, after_, page_records_, [&](std::int64_t row, const collection::Record& record) {
    listed.emplace_back(row, record);
  });

  // The page ends where the first of the three lists does, unless all have come to their ends.
  std::string last;
  const std::array<std::string, kParties> ends =
      step_.broadcast(listed.size() == page_records_ ? listed.back().second.id : "");
  for (int party = 0; party < kParties; ++party) {
    const std::string& end = ends.at(party);
    if (end.empty()) continue;
    if (end <= after_) fail(ErrorKind::cheating, "party ", party, " lists its records out of order");
    if (last.empty() || end < last) last = end;
  }
  after_ = last;
  done_ = last.empty();

  Page page;
  for (const auto& [row, record] : listed) {
    if (done_ || record.id <= last) page[record.mark()] = row;
  }
  return page;
}

std::map<Digest, collection::HeldRecord> Pages::read(const Page& page) const {
  std::map<Digest, collection::HeldRecord> records;
  store_.reading([&] {
    for (const auto& [mark, row] : page) records.emplace(mark, store_.read(shelf_, row));
  });
  return records;
}

std::array<Pages, 3> pages_of(const Step& step, collection::Store& store,
                              const collection::Settings& collection) {
  // A page is held in memory. A record has up to some thousands of words, and an answer up to a vocabulary's.
  return {Pages(step, store, collection.id_keys(), 512), Pages(step, store, collection, 512),
          Pages(step, store, collection.answers(), 16)};
}

std::array<std::set<Digest>, kParties> compare(const Step& step, const Pages::Page& page) {
  std::string own;
  for (const auto& [mark, row] : page) own.append(reinterpret_cast<const char*>(mark.data()), mark.size());
  const std::array<std::string, kParties> said = step.broadcast(own);
  std::array<std::set<Digest>, kParties> marks;
  for (int party = 0; party < kParties; ++party) {
    Digest mark{};
    for (std::size_t at = 0; at + mark.size() <= said.at(party).size(); at += mark.size()) {
      std::memcpy(mark.data(), &said.at(party)[at], mark.size());
      marks.at(party).insert(mark);
    }
  }
  return marks;
}

}  // namespace tercet::upkeep
