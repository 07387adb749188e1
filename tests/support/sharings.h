#pragma once

#include <array>
#include <random>

#include "tercet/sharing.h"

namespace tercet::test {

using Shares = std::vector<sharing::Share>;

inline constexpr std::array kDomains = {sharing::Domain::ring32, sharing::Domain::ring64,
                                        sharing::Domain::field31, sharing::Domain::field61,
                                        sharing::Domain::field64};

inline bool is_field(sharing::Domain domain) {
  return largest(domain) % 2 == 0;
}

/// Every layout of the domain, up to a number of parties.
inline std::vector<sharing::Layout> all_layouts(sharing::Domain domain, int most_parties) {
  std::vector<sharing::Layout> layouts;
  for (int parties = 2; parties <= most_parties; ++parties) {
    layouts.push_back({sharing::Scheme::additive, domain, parties, parties});
    for (int threshold = 2; threshold <= parties; ++threshold) {
      layouts.push_back({sharing::Scheme::replicated, domain, parties, threshold});
      if (is_field(domain)) layouts.push_back({sharing::Scheme::shamir, domain, parties, threshold});
    }
  }
  return layouts;
}

/// A quarter of them are at the ends of the domain.
inline sharing::Values random_values(std::mt19937_64& random, sharing::Domain domain, std::size_t size) {
  const std::uint64_t most = largest(domain);
  sharing::Values values(size);
  for (std::uint64_t& value : values) {
    const std::array ends = {std::uint64_t{0}, std::uint64_t{1}, most - 1, most};
    value = random() % 4 == 0 ? ends[random() % 4]
                              : std::uniform_int_distribution<std::uint64_t>(0, most)(random);
  }
  return values;
}

/// One round of resharing among the holders of `shares`, through bytes that `backend` reads.
inline Shares reshare_all(const sharing::Backend& backend, const Shares& shares,
                          const sharing::Layout& layout) {
  std::vector<int> senders;
  for (const sharing::Share& share : shares) senders.push_back(share.holder());
  std::vector<Shares> inboxes(layout.parties);
  for (const sharing::Share& share : shares) {
    for (const sharing::Share& piece : reshare(share, layout, senders))
      inboxes[piece.holder()].push_back(backend.parse(piece.expose_bytes()));
  }
  Shares result;
  for (const Shares& inbox : inboxes) result.push_back(combine(inbox));
  return result;
}

}  // namespace tercet::test
