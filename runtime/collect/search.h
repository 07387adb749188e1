#pragma once

// Ranks stored embeddings by their cosines with a secret query. docs/privacy-design.md has the argument.

#include "runtime/collect/statistics.h"

namespace tercet {

class BackendRun;

inline constexpr int kMostMatches = 256;

/// A search ranks all its records at once, and sends all their ids in one message.
inline constexpr std::size_t kMostSearched = 1 << 20;

/// A direction is an embedding at length 1. Most models give that, and for the others a record stores it too.
bool is_own_direction(const ModelCard& card);

/// One party's side of a step on stored records, which are replicated shares under every protocol.
struct RecordStep {
  Peers& peers;
  const Device& device;
  Protocol protocol;         ///< The step runs under its `searches_under`.
  std::string_view context;  ///< It must name the session, and all else that the three have to agree on.
};

/// Records of a layout that is not searchable, as its searchable form stores them. Nothing is opened.
RecordShares with_directions(const RecordStep& step, const ModelCard& card, const RecordLayout& layout,
                             RecordShares records);

/// The layout of a query, for SharedModel::contribute().
inline RecordLayout query_layout(const RecordLayout& layout) {
  return {.tokens = layout.tokens, .embedding = true, .searchable = true};
}

/// Throws `refused` for a layout that is not searchable, and bad_input for a number of matches out of range.
void check_search(const RecordLayout& layout, int matches);

/// The client's share of the best `matches` records, or of all if there are fewer. There must be one.
ResultShare search(const RecordStep& step, const StoredRecords& records, const RecordShares& query,
                   int matches);

/// What those two steps compute, once they have their run. The first gives the words that records gain.
RecordShares unit_rows(BackendRun& run, const ModelCard& card, const RecordLayout& layout,
                       const RecordShares& records);
ResultShare best_matches(BackendRun& run, const StoredRecords& records, const RecordShares& query,
                         int matches);

struct Match {
  std::size_t place = 0;  ///< Among the records, as they were read.
  double cosine = 0;
};

/// Best first. Throws `cheating` unless the shares give as many different records as were asked for.
std::vector<Match> read_matches(const std::array<ResultShare, 3>& shares, std::size_t records, int matches);

}  // namespace tercet
