#include "runtime/collect/search.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/error.h"
#include "privacy/formats.h"
#include "protocols/backend.h"
#include "runtime/collect/pieces.h"

namespace tercet {
namespace {

/// The widest dot product of two embeddings that a search ranks. Stored layouts depend on it.
constexpr int kWidestDot = 60;

/// A cosine, with room for its errors beyond 1.
constexpr Format kScoreFormat = {.bits = 18, .fraction = 16};

/// A match is its score, made positive, above its record's place.
constexpr int kPlaceBits = 24;
static_assert(kMostSearched <= 1 << kPlaceBits);

/// The words that are read and multiplied at once.
constexpr std::size_t kWordsAtOnce = std::size_t{1} << 21;

/// aby3 holds each piece until it has been verified.
constexpr std::size_t kPiecesToVerify = 4;

Format embedding_format(const ModelCard& card) {
  return card.plan.tensor("embed.result");
}

/// Returns `work(run)`, under keys that serve nothing else.
auto with_run(const RecordStep& step, const std::string& request, const auto& work) {
  const Protocol protocol = traits_of(step.protocol).searches_under;
  const PairKeys keys =
      agree_on_keys(step.peers, {request_under(protocol, concat(request, ' ', step.context))});
  const std::unique_ptr<LoadedModel> no_model = backend_of(protocol).load({});
  return work(*no_model->open({&step.peers, step.device.fork(), keys}));
}

Ranker& ranker_of(BackendRun& run) {
  ensure(run.ranker() != nullptr, "a search was given to a backend that cannot rank");
  return *run.ranker();
}

/// `width` words of each record of `words`, from its `first`. No other word reaches the device.
SharedWords columns(BackendRun& run, const RecordShares& records, std::size_t words, std::size_t first,
                    std::size_t width) {
  if (width == words) return run.stored(records);
  RecordShares chosen;
  for (std::size_t side = 0; side < 2; ++side) {
    chosen.at(side).reserve(records[0].size() / words * width);
    for (std::size_t start = first; start < records[0].size(); start += words) {
      const std::span part = std::span(records.at(side)).subspan(start, width);
      chosen.at(side).insert(chosen.at(side).end(), part.begin(), part.end());
    }
  }
  return run.stored(chosen);
}

SharedWords directions(BackendRun& run, const ModelCard& card, const RecordLayout& layout,
                       const RecordShares& records) {
  const RecordParts parts = record_parts(card, layout);
  const std::size_t words = record_words(card, layout);
  return columns(run, records, words, parts.direction == 0 ? parts.logits : words - parts.direction,
                 parts.embedding);
}

SharedWords cosines(BackendRun& run, const StoredRecords& records, const RecordShares& query) {
  const ModelCard& card = records.card;
  const SharedWords towards = directions(run, card, query_layout(records.layout), query);
  const std::size_t at_once = divide_up(kWordsAtOnce, record_words(card, records.layout));
  std::vector<SharedWords> pieces;
  each_piece(records, at_once, [&](const RecordShares& piece, std::size_t /*count*/) {
    pieces.push_back(ranker_of(run).dots(directions(run, card, records.layout, piece), towards));
    if (pieces.size() % kPiecesToVerify == 0) run.verify();
  });
  return run.join(pieces);
}

}  // namespace

bool is_own_direction(const ModelCard& card) {
  return card.config.has_unit_embeddings() && 2 * embedding_format(card).fraction + 2 <= kWidestDot;
}

RecordShares unit_rows(BackendRun& run, const ModelCard& card, const RecordLayout& layout,
                       const RecordShares& records) {
  const RecordParts parts = record_parts(card, layout);
  const SharedWords rows = columns(run, records, record_words(card, layout), parts.logits, parts.embedding);
  return run.store(
      ranker_of(run).unit_rows(rows, parts.embedding, embedding_format(card), privacy::kUnitFormat));
}

RecordShares with_directions(const RecordStep& step, const ModelCard& card, const RecordLayout& layout,
                             RecordShares records) {
  if (is_own_direction(card)) return records;
  const std::size_t words = record_words(card, layout);
  const std::size_t count = records[0].size() / words;
  const RecordParts parts = record_parts(card, layout);
  const RecordShares units = with_run(step, concat("directions 1 ", count),
                                      [&](BackendRun& run) { return unit_rows(run, card, layout, records); });
  RecordShares joined;
  for (std::size_t side = 0; side < 2; ++side) {
    for (std::size_t record = 0; record < count; ++record) {
      for (const std::span part :
           {std::span(std::as_const(records).at(side)).subspan(record * words, words),
            std::span(units.at(side)).subspan(record * parts.embedding, parts.embedding)}) {
        joined.at(side).insert(joined.at(side).end(), part.begin(), part.end());
      }
    }
  }
  return joined;
}

void check_search(const RecordLayout& layout, int matches) {
  if (!layout.searchable) {
    fail(ErrorKind::refused,
         "this collection was not created with option `searchable`, so its contributors were promised noised "
         "statistics only. Create another with that option, and have them add their records to it.");
  }
  if (matches < 1 || matches > kMostMatches)
    fail(ErrorKind::bad_input, "option `top_k` must be from 1 to ", kMostMatches);
}

ResultShare best_matches(BackendRun& run, const StoredRecords& records, const RecordShares& query,
                         int matches) {
  const Format unit = is_own_direction(records.card) ? embedding_format(records.card) : privacy::kUnitFormat;
  return run.deliver(ranker_of(run).best(cosines(run, records, query), 2 * unit.fraction, kScoreFormat,
                                         std::min<std::size_t>(matches, records.count), kPlaceBits),
                     kRecordRing);
}

ResultShare search(const RecordStep& step, const StoredRecords& records, const RecordShares& query,
                   int matches) {
  check_search(records.layout, matches);
  ensure(records.count > 0 && records.count <= kMostSearched, "a search has ", records.count, " records");
  return with_run(step, concat("search 1 ", matches, " of ", records.count),
                  [&](BackendRun& run) { return best_matches(run, records, query, matches); });
}

std::vector<Match> read_matches(const std::array<ResultShare, 3>& shares, std::size_t records, int matches) {
  const std::vector<std::int64_t> keys = reconstruct_integers(shares);
  std::vector<Match> found;
  std::set<std::size_t> places;
  for (const std::int64_t key : keys) {
    const auto place = static_cast<std::size_t>(key & ((1 << kPlaceBits) - 1));
    const std::int64_t score = (key >> kPlaceBits) - (1 << (kScoreFormat.bits - 1));
    if (place >= records || !places.insert(place).second) break;
    found.push_back({place, std::clamp(std::ldexp(score, -kScoreFormat.fraction), -1.0, 1.0)});
  }
  if (found.size() != keys.size() || found.size() != std::min<std::size_t>(matches, records))
    fail(ErrorKind::cheating, "the parties' shares of the matches do not fit together");
  return found;
}

}  // namespace tercet
