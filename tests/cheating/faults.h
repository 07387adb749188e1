#pragma once

// What a faulty party may change, and how.

#include <cstddef>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "sharing/exact/proof_domains.h"

namespace tercet::test::cheating {

enum class Kind {
  handshake,
  agreement,
  product,
  matrix_product,
  gates,
  bit_products,  ///< The first round of composing bits.
  commitment,
  seed,
  integer_buckets,
  integer_fold,
  integer_mask,
  integer_opening,
  bit_buckets,
  bit_fold,
  bit_mask,
  bit_opening,

  // These go to no peer.
  input,  ///< One component of a client's words.
  record,
  weights,
  noise,
  result,
  integer_mask_factors,  ///< One key's components of the random factors that end a proof.
  bit_mask_factors,
};

std::string_view kind_name(Kind kind);

/// The messages that `replicated` has too, each a party's terms of some products.
inline bool is_term(Kind kind) {
  return kind >= Kind::product && kind <= Kind::bit_products;
}

/// The kinds that belong to one of the two proofs.
struct ProofKinds {
  Kind buckets;
  Kind fold;
  Kind mask;
  Kind opening;
  Kind mask_factors;
  int bits;
  bool carries;

  [[nodiscard]] bool reshares(Kind kind) const { return kind == buckets || kind == fold || kind == mask; }
};

inline constexpr ProofKinds kIntegerProof = {Kind::integer_buckets,
                                             Kind::integer_fold,
                                             Kind::integer_mask,
                                             Kind::integer_opening,
                                             Kind::integer_mask_factors,
                                             192,
                                             true};
inline constexpr ProofKinds kBitProof = {
    Kind::bit_buckets, Kind::bit_fold, Kind::bit_mask, Kind::bit_opening, Kind::bit_mask_factors, 64, false};

/// Wide enough for any field.
using Wide = exact::IntegerDomain::Element;

/// How some bytes divide into fields.
struct Form {
  std::size_t count = 0;
  int bits = 64;
  bool carries = true;  ///< They add as integers, and otherwise by XOR.
  std::size_t row = 1;  ///< The fields are a matrix with rows this long.
  int stride = bits;

  bool operator==(const Form&) const = default;
};

/// A message, or what it is about to be made from.
struct Fields {
  Form form;
  std::span<std::byte> bytes;

  [[nodiscard]] Wide get(std::size_t field) const;
  void set(std::size_t field, const Wide& value) const;
  void add(std::size_t field, const Wide& value, int sign = 1) const;
};

/// Something that a party sent or held, as it was after any change.
struct Item {
  Kind kind;
  std::size_t index;  ///< Among its party's of that kind.
  int to;             ///< Or −1.
  Form form;
  std::vector<std::byte> bytes;

  [[nodiscard]] std::vector<Wide> values() const;
};

using Change = std::function<void(const Fields&)>;

enum class Manner {
  /// Only the receiver has the changed value, so the sender tells its other peer something else.
  in_flight,
  /// The sender takes the changed value for its own component, and goes on from there. In a proof the change
  /// is made to a pad that it adds, so it must be an addition.
  kept,
};

struct Alteration {
  int party;
  Kind kind;
  std::size_t index;
  Manner manner;
  Change change;
};

using Fault = std::vector<Alteration>;

/// A few errors near one another.
struct Pattern {
  static constexpr int kTop = -1;

  struct Error {
    std::size_t down;
    std::size_t across;
    int place;
    int sign;
  };

  std::string_view name;
  std::vector<Error> errors;

  /// Empty if the form has no room for it. Any `corner` will do, and picks where it lies.
  [[nodiscard]] Change at(const Form& form, std::size_t corner) const;
};

/// The first two are the low bit and the top bit. The others cancel in some sum.
const std::vector<Pattern>& patterns();

Change replacing_by(std::vector<Wide> values);
Change adding(std::vector<Wide> values, int sign = 1);

}  // namespace tercet::test::cheating
