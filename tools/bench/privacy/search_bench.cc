// Times a search through three local parties. Running the model on every record would take far longer than
// the search, so the parties' stores get shares of random embeddings instead.

#include "tools/bench/privacy/search_bench.h"

#include <algorithm>
#include <deque>
#include <numeric>
#include <random>

#include "api/wire.h"
#include "client/encode/scores.h"
#include "core/disk.h"
#include "core/error.h"
#include "core/fixed_point.h"
#include "party/collection/store.h"
#include "privacy/formats.h"
#include "runtime/collect/search.h"
#include "tercet/privacy.h"
#include "tools/command/json.h"
#include "tools/command/text.h"
#include "tools/command/where.h"

namespace tercet {
namespace {

constexpr const char* kName = "bench";
constexpr const char* kQuery = "a patient with chest pain";
constexpr int kRecordsAtOnce = 1000;

/// Two cosines that are nearer than this may change places.
constexpr double kNearTie = 0.002;

/// What the parties would store for this embedding, of length 1.
std::vector<std::uint64_t> record_of(const ModelCard& card, const RecordLayout& layout,
                                     std::span<const float> unit) {
  std::vector<std::uint64_t> words;
  for (const float value : unit) words.push_back(to_fixed(value, card.plan.tensor("embed.result").fraction));
  for (const float value : unit.first(record_parts(card, layout).direction))
    words.push_back(to_fixed(value, privacy::kUnitFormat.fraction));
  return words;
}

/// Returns each record's cosine with `query`. A record's id is its number.
std::vector<double> fill(const std::filesystem::path& folder, int records, const std::vector<float>& query) {
  std::deque<collection::Store> stores;
  for (int party = 0; party < kParties; ++party)
    stores.emplace_back(folder / concat("party", party) / "data", party);
  const collection::Settings settings = stores[0].find(kName).at(0);
  const ModelCard card = card_from_json(stores[0].card(settings));
  const std::string tag = random_id();
  std::mt19937 random(1);
  std::normal_distribution<float> normal;
  std::vector<double> cosines;
  while (std::ssize(cosines) < records) {
    std::array<std::vector<collection::HeldRecord>, kParties> held;
    while (std::ssize(cosines) < records && held[0].size() < kRecordsAtOnce) {
      std::vector<float> unit(query.size());
      for (float& value : unit) value = normal(random);
      normalise(unit);
      const std::vector<std::uint64_t> words = record_of(card, settings.layout, unit);
      const std::array<ReplicatedShare, kParties> shares = share_replicated(words);
      for (int party = 0; party < kParties; ++party) {
        held.at(party).push_back(
            {{concat(cosines.size()), "", kName, tag},
             {expand(shares.at(party)[0], words.size()), expand(shares.at(party)[1], words.size())}});
      }
      cosines.push_back(std::inner_product(unit.begin(), unit.end(), query.begin(), 0.0));
    }
    for (int party = 0; party < kParties; ++party) stores.at(party).put(settings, held.at(party));
  }
  return cosines;
}

struct Checked {
  int same = 0;  ///< Matches that are in the very place that cleartext gives them.
  double worst_error = 0;
};

Checked check(const sdk::Matches& found, const std::vector<double>& cosines) {
  std::vector<double> best = cosines;
  std::ranges::sort(best, std::greater());
  Checked checked;
  for (std::size_t rank = 0; rank < found.matches.size(); ++rank) {
    const double cosine = cosines.at(std::stoul(found.matches[rank].id));
    ensure(std::abs(cosine - best[rank]) < kNearTie, "match ", rank + 1, " has the cosine ", cosine, ", not ",
           best[rank]);
    checked.same += cosine == best[rank] ? 1 : 0;
    checked.worst_error = std::max(checked.worst_error, std::abs(found.matches[rank].score - cosine));
  }
  return checked;
}

struct BenchSearch {
  std::string checkpoint;
  std::optional<int> records;
  std::optional<int> top_k;
  std::optional<int> tokens;
  std::optional<int> repeat;
  Where where;
  bool json = false;

  void declare(Command command) {
    command.required("--model M", checkpoint, "The encoder that embeds the query");
    command.count("--records N", records, "How many random embeddings to search (default: 10000)");
    command.count("--top-k K", top_k, "How many to find (default: 10)");
    command.count("--tokens N", tokens, "The length that the query is padded to (default: 32)");
    command.count("--repeat N", repeat, "Report the median of N searches, after one to warm up (default: 3)");
    where.declare_engine(command);
    command.flag("--json", json, "Print a JSON object");
  }

  void run() const {
    Terminal terminal;
    const ScratchFolder folder(std::filesystem::temp_directory_path(), "tercet-search-");
    const std::filesystem::path data = folder.path() / "local";  // The folder itself is locked.
    sdk::ClientOptions options = terminal.callbacks();
    options.protocol = where.protocol.read();
    const sdk::Client client = sdk::Client::local({where.chosen_device(), data}, options);
    const sdk::Collection collection = sdk::Collection::create(
        client, kName, checkpoint, {1, 1e-5},
        {.tokens = tokens.value_or(32), .statistics = {sdk::Statistic::mean}, .searchable = true});
    std::vector<float> query = sdk::Client::clear().open(checkpoint).embed({kQuery}).records.at(0).values;
    normalise(query);
    const std::vector<double> cosines = fill(data, records.value_or(10'000), query);

    std::vector<sdk::Matches> runs(1 + repeat.value_or(3));
    for (sdk::Matches& each : runs) each = collection.search(kQuery, {.top_k = top_k.value_or(10)});
    runs.erase(runs.begin());
    std::ranges::sort(runs, {}, [](const sdk::Matches& each) { return each.cost.seconds; });
    const sdk::Matches& median = runs[runs.size() / 2];
    const Checked checked = check(median, cosines);
    const sdk::Cost& cost = median.cost;
    terminal.result(json ? json_line({{"records", median.records},
                                      {"seconds", cost.seconds},
                                      {"bytes", cost.bytes},
                                      {"online_bytes", cost.online_bytes},
                                      {"rounds", cost.rounds},
                                      {"matches", median.matches.size()},
                                      {"same_as_cleartext", checked.same},
                                      {"worst_error", checked.worst_error}})
                         : concat(counted(median.records, "record"), ": ", describe_cost(cost), ". ",
                                  checked.same, " of ", median.matches.size(),
                                  " matches are in cleartext's places, and scores err by ",
                                  decimal(checked.worst_error, 5), " at most.\n"));
  }
};

}  // namespace

void add_search_bench(Command bench) {
  bench.add<BenchSearch>(
      "search", "Time a private search, and check it against cleartext",
      "tercet bench search --model sentence-transformers/all-MiniLM-L6-v2 --records 100000");
}

}  // namespace tercet
