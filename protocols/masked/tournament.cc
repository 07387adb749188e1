#include "protocols/masked/tournament.h"

#include <map>

#include "protocols/masked/run_step.h"

namespace tercet::masked {
namespace {

/// The most bits in one AND, and the most ANDs that choose a winner.
constexpr int kMostInPart = 7;
constexpr int kMostParts = 3;

/// The bits that each element may send to save a round, by default.
constexpr std::size_t kWorthOfEach = 32;

class Search {
 public:
  Search(int bits, int carried, std::size_t round_worth) : round_worth_(round_worth) {
    for (int radix = 2; radix <= kMaxRadix; ++radix) {
      const auto add = [&](int parts) {
        kinds_.push_back({{radix, parts}, level_cost({radix, parts}, bits, carried)});
      };
      add(0);
      for (int parts = static_cast<int>(divide_up(radix - 1, kMostInPart));
           parts < radix - 1 && parts <= kMostParts; ++parts)
        add(parts);
    }
  }

  struct Best {
    Level first;
    std::size_t price = SIZE_MAX;
  };

  const Best& best(std::size_t width) {
    if (const auto found = known_.find(width); found != known_.end()) return found->second;
    Best cheapest;
    for (const auto& [level, cost] : kinds_) {
      const std::size_t groups = divide_up(width, level.radix);
      const std::size_t price = groups * (cost.online_bits + cost.offline_bits) + cost.rounds * round_worth_ +
                                (groups > 1 ? best(groups).price : 0);
      if (price < cheapest.price) cheapest = {level, price};
    }
    return known_[width] = cheapest;
  }

 private:
  std::size_t round_worth_;
  std::vector<std::pair<Level, Cost>> kinds_;
  std::map<std::size_t, Best> known_;
};

}  // namespace

std::vector<Level> plan_levels(std::size_t width, int bits, const Tournament& tournament) {
  // A decoder asks the same for every layer of every step, and a search takes as long as a round.
  constexpr std::size_t kMostSearches = 32;
  thread_local std::map<std::tuple<int, int, std::size_t>, Search> searches;
  if (searches.size() > kMostSearches) searches.clear();
  const std::size_t worth =
      tournament.round_worth > 0 ? tournament.round_worth : kWorthOfEach * (width + kMaxRadix);
  Search& search =
      searches.try_emplace({bits, tournament.carried, worth}, bits, tournament.carried, worth).first->second;
  std::vector<Level> levels;
  do {
    levels.push_back(search.best(width).first);
    width = divide_up(width, levels.back().radix);
  } while (width > 1);
  return levels;
}

Cost level_cost(Level level, int bits, int carried) {
  return level.with_steps(nullptr, bits, carried, [&](const auto& pair, const auto& winner) {
    return cost_of(pair) * pair.groups.pairs() + cost_of(winner) * (level.radix - 1) +
           cost_of(RowSumStep{.ring = bits});
  });
}

}  // namespace tercet::masked
