#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tercet/error.h"

/// Secret sharing of vectors, on a CPU or a GPU. Nothing here sends a message: you carry shares between their
/// holders. Every failure is a tercet::Error, and several threads may use any object at once.
///
/// Later versions add fields at the end of Layout, and values to these enumerations.
namespace tercet::sharing {

enum class Scheme {
  additive,    ///< 2 to 1,024 parties, all of which are needed.
  replicated,  ///< 2 to 10 parties, with any threshold.
  shamir,      ///< 2 to 1,024 parties, with any threshold, over a field.
};

/// The integers modulo:
enum class Domain {
  ring32,   ///< 2^32
  ring64,   ///< 2^64
  field31,  ///< 2^31 − 1
  field61,  ///< 2^61 − 1
  field64,  ///< 2^64 − 2^32 + 1
};

/// The modulus less one, which stands for −1.
std::uint64_t largest(Domain domain);

/// Elements of a domain, each from 0 to largest().
using Values = std::vector<std::uint64_t>;

struct Layout {
  Scheme scheme = Scheme::replicated;
  Domain domain = Domain::ring64;
  int parties = 3;
  /// So many shares give the secret, and fewer say nothing about it. 0 stands for all the parties under
  /// `additive`, and otherwise for half of them, rounded up, and at least 2.
  int threshold = 0;
};

struct BackendState;
struct ShareState;

/// One holder's share of a vector. It never changes, and is cheap to copy.
class Share {
 public:
  Share(const Share&) = default;
  Share& operator=(const Share&) = default;

  [[nodiscard]] Layout layout() const;     ///< Its threshold is never 0.
  [[nodiscard]] int holder() const;        ///< From 0.
  [[nodiscard]] std::size_t size() const;  ///< That of the secret.

  /// The share in a versioned format that Backend::parse() reads. It is not encrypted.
  [[nodiscard]] std::vector<std::byte> expose_bytes() const;

 private:
  friend struct ShareState;
  explicit Share(std::shared_ptr<const ShareState> state) : state_(std::move(state)) {}

  std::shared_ptr<const ShareState> state_;
};

/// Where shares are kept and computed on. A call on shares of several backends runs on that of the first.
class Backend {
 public:
  /// `device` is "cpu", "cuda", or "auto" for a GPU if there is one.
  explicit Backend(const std::string& device = "cpu");
  Backend(const Backend&) = default;
  Backend& operator=(const Backend&) = default;

  /// "cpu", or "cuda" followed by the card's name.
  [[nodiscard]] std::string name() const;

  /// One share for each party, in order, under fresh randomness.
  [[nodiscard]] std::vector<Share> split(const Values& secret, const Layout& layout = {}) const;

  [[nodiscard]] Share parse(std::span<const std::byte> bytes) const;

 private:
  std::shared_ptr<BackendState> state_;
};

/// The secret, from the shares of at least `threshold` holders, in any order. Throws `cheating` if they
/// contradict one another. A wrong share cannot go unnoticed beside `threshold` right ones.
Values reconstruct(const std::vector<Share>& shares);

// ---- Element by element, at one holder. All holders must take the same steps. ----

Share add(const Share& a, const Share& b);
Share subtract(const Share& a, const Share& b);

/// `values` has one element for each of the secret's, or one for all.
Share add_public(const Share& share, const Values& values);
Share multiply_public(const Share& share, const Values& values);

/// The local part of a product, where 2 · threshold − 1 is at most the number of parties. Replicated shares
/// give an additive one, and Shamir shares one of that higher threshold. Together these would show more than
/// the product, so reconstruct() refuses them, and sums of them, until they have been through reshare().
Share multiply(const Share& a, const Share& b);

// ---- From one layout to another, in the same domain ----

/// With no message: any share to an additive one, or any to a Shamir share of the same threshold. This draws
/// nothing, so the new shares hide the secret no better than the old.
Share convert(const Share& share, Scheme scheme);

/// To any layout, in one round. Gives a piece for each new holder, in order, to be sent to it alone.
/// `senders` are the old holders that take part: at least `threshold` of them, and by default all.
std::vector<Share> reshare(const Share& share, const Layout& layout, const std::vector<int>& senders = {});

/// A new holder's share, from the piece that each sender made for it.
Share combine(const std::vector<Share>& pieces);

}  // namespace tercet::sharing
