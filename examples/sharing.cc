// Five holders multiply two vectors that none of them sees, and any three of them give the result.
// Usage: example-sharing [cpu|cuda|auto]

#include <tercet/sharing.h>

#include <iostream>

namespace sharing = tercet::sharing;
using Shares = std::vector<sharing::Share>;

int main(int argc, char** argv) try {
  const sharing::Backend backend(argc > 1 ? argv[1] : "auto");
  const sharing::Layout layout = {
      .scheme = sharing::Scheme::shamir, .domain = sharing::Domain::field61, .parties = 5, .threshold = 3};
  const Shares prices = backend.split({120, 75, 310}, layout);
  const Shares amounts = backend.split({3, 10, 2}, layout);

  // Each holder multiplies its own two shares, and sends a piece of the result to every holder. One process
  // plays them all here. Between machines, the bytes must travel on a private, authenticated channel.
  std::vector<Shares> inboxes(layout.parties);
  for (int holder = 0; holder < layout.parties; ++holder) {
    for (const sharing::Share& piece : reshare(multiply(prices[holder], amounts[holder]), layout)) {
      const std::vector<std::byte> message = piece.expose_bytes();
      inboxes[piece.holder()].push_back(backend.parse(message));
    }
  }
  Shares totals;
  for (const Shares& inbox : inboxes) totals.push_back(combine(inbox));

  std::cout << "totals:";
  for (const std::uint64_t total : sharing::reconstruct({totals[4], totals[0], totals[2]}))
    std::cout << ' ' << total;
  std::cout << '\n';

  // With more shares than the threshold, a wrong one is noticed.
  totals[1] = add_public(totals[1], {1});
  try {
    reconstruct(totals);
  } catch (const tercet::Error& error) {
    if (error.kind() != tercet::ErrorKind::cheating) throw;
    std::cout << "with a changed share: " << error.what() << '\n';
  }
} catch (const tercet::Error& error) {
  std::cerr << "error: " << error.what() << '\n';
  return static_cast<int>(error.kind());
}
