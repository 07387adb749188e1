#pragma once

#include <map>

#include "party/collection/store.h"
#include "party/upkeep/step.h"

namespace tercet::upkeep {

/// Takes the three parties through one of a collection's shelves, over the same ranges of ids.
class Pages {
 public:
  /// This party's rows, by their records' marks.
  using Page = std::map<Digest, std::int64_t>;

  Pages(const Step& step, collection::Store& store, collection::Settings shelf, std::size_t page_records)
      : step_(step), store_(store), shelf_(std::move(shelf)), page_records_(page_records) {}

  [[nodiscard]] const collection::Settings& shelf() const { return shelf_; }
  [[nodiscard]] bool done() const { return done_; }

  /// During the collection's turn. Two rounds.
  Page next();

  /// By their marks. Throws, naming the record, if one is damaged.
  [[nodiscard]] std::map<Digest, collection::HeldRecord> read(const Page& page) const;

 private:
  const Step& step_;
  collection::Store& store_;
  const collection::Settings shelf_;
  const std::size_t page_records_;
  std::string after_;
  bool done_ = false;
};

/// Of a collection's keys for ids, its records and its answers.
std::array<Pages, 3> pages_of(const Step& step, collection::Store& store,
                              const collection::Settings& collection);

/// The marks that each party has in its page. Two rounds.
std::array<std::set<Digest>, kParties> compare(const Step& step, const Pages::Page& page);

}  // namespace tercet::upkeep
