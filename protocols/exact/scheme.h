#pragma once

#include <memory>

#include "protocols/batch_share.h"
#include "protocols/exact/evaluator.h"
#include "protocols/protocol.h"
#include "protocols/public_matrix.h"

namespace tercet::exact {

/// The widest number that can be split in the field, and so under every scheme.
inline constexpr int kMaxSplitBits = 60;

/// How to take apart a number from 0 to below 2^width. It must be right modulo 2^width, and to give a
/// quotient in a ring wider than what is left of its own, modulo twice that.
struct Cut {
  int width = 0;
  int drop = 0;          ///< The quotient is the number without these low bits,
  int ring = 0;          ///< in this ring; or 0 if only its bits are wanted.
  bool modular = false;  ///< It may be any number of a ring, of which these are the low bits.
};

/// A number that has been taken apart.
struct Split {
  Bits bits;  ///< The outputs of the function that was given the quotient's bits.

  // For Scheme::quotient().
  Number number;
  Cut cut;
  Bits corrections;
};

/// The primitives that the maths layer is written in, for one party. Each is an exact function of whole
/// numbers, so every scheme gives the same results. Bits are replicated shares under every secure scheme.
/// Only deliver() and keep() let a share out.
class Scheme {
 public:
  virtual ~Scheme() = default;
  Scheme(const Scheme&) = delete;
  Scheme& operator=(const Scheme&) = delete;

  [[nodiscard]] Device& device() const { return device_; }

  // These send nothing.

  [[nodiscard]] Number known(std::span<const std::int64_t> numbers) const;
  [[nodiscard]] Bits known_bits(const Indices& numbers, int width) const;

  /// a + b · factor, with b broadcast.
  [[nodiscard]] Number add(const Number& a, const Number& b, Broadcast broadcast = {},
                           std::int64_t factor = 1) const;

  /// x · factor + constant. The ring grows by the factor's low zeros.
  [[nodiscard]] Number affine(const Number& x, std::int64_t factor, std::int64_t constant = 0) const;
  [[nodiscard]] Number times(const Number& x, std::span<const std::int64_t> factors,
                             Broadcast broadcast) const;
  [[nodiscard]] Number sums(const Number& x, const Runs& runs) const;
  [[nodiscard]] Number running_sums(const Number& x, const Runs& runs) const;
  [[nodiscard]] Number gather(const Number& x, Axes axes) const;
  [[nodiscard]] Number take(const Number& x, const Indices& sources) const;
  [[nodiscard]] Bits take(const Bits& x, const Indices& sources) const;
  [[nodiscard]] Number join(std::span<const Number> pieces) const;

  /// x · wᵀ, for rows of x.
  [[nodiscard]] Number multiply(const Number& x, const PublicMatrix& w, int ring) const;

  // These take one round. The result is right modulo 2^ring, as the factors must be.

  Number product(const Number& x, const Number& y, int ring) { return dots(x, y, 1, ring); }

  /// The dot product of each row of x with the same row of y.
  Number dots(const Number& x, const Number& y, std::size_t width, int ring);

  /// x · wᵀ.
  Number multiply(const Number& x, const Number& w, const ProductShape& shape, int ring);

  // Between numbers and bits.

  Bits evaluate(const Function& function, std::initializer_list<Bits> inputs) {
    return evaluator_.evaluate(function, inputs);
  }

  /// Runs `function`, if it has a body, on the bits of the quotient. A round for each level of an adder and
  /// the function together.
  Split split(const Number& x, const Cut& cut, const Function& function = {});

  /// Two rounds.
  Number quotient(const Split& split);

  /// The sum of each plane's bit times its weight. Two rounds.
  virtual Number compose(const Bits& bits, std::span<const std::int64_t> weights, int ring) = 0;

  /// Runs `strands` so that they share rounds.
  virtual void together(const Strands& strands) = 0;

  // The ways in and out. Under every scheme those are in the ring.

  /// The scheme of input() and of what is delivered or kept. It shares this one's bits, and may be this one.
  virtual Scheme& ring() = 0;

  /// A party's replicated components of a client's words or of stored ones, as a number of ring(). In
  /// cleartext the first is the words.
  virtual Number input(const std::array<Indices, 2>& components) = 0;

  /// Throws `cheating` if the parties differ on what they are about to do, where the scheme promises that.
  virtual void agree(std::string_view /*story*/) {}

  /// A good moment to check products, if many are waiting. It does nothing within together().
  virtual void settle() {}

  /// Throws `cheating` unless all that was computed so far is right, where the scheme promises that.
  virtual void verify() {}

  /// These take a number of ring(), and verify() first. The first gives a client its low `bits`.
  virtual ResultShare deliver(const Number& x, int bits, int fraction) = 0;
  std::array<Indices, 2> keep(const Number& x, int bits);

  // What the primitives send, summed over the parties, apart from aby3's proofs.

  [[nodiscard]] virtual Cost product_cost(std::size_t count, int ring) const = 0;
  [[nodiscard]] virtual Cost compose_cost(std::size_t count, std::span<const std::int64_t> weights,
                                          int ring) const = 0;

  /// Of split() and then quotient(), for numbers in `ring`.
  Cost split_cost(std::size_t count, int ring, const Cut& cut, const Function& function = {});

 protected:
  /// A cut, and whether its quotient needs more of a ring than the number has left.
  struct Plan : Cut {
    bool extends = false;
  };

  /// How a scheme's shares of a number add up to it.
  struct Adder {
    std::size_t planes = 0;  ///< Of summands().
    Integers weights;        ///< The quotient is shifted() plus the corrections times these.
    Function function;       ///< Gives the corrections, and then the quotient's bits.
    Cost summands_cost;      ///< For each element of whole words.
    Cost shifted_cost;
  };

  Scheme(Device& device, Algebra algebra, Programs& programs, Session* session, Verifier* verifier);

  [[nodiscard]] virtual Adder adder(const Plan& plan) const = 0;
  virtual Bits summands(const Number& x, const Plan& plan) = 0;
  virtual Number shifted(const Number& x, const Plan& plan) = 0;
  virtual Number sum_products(const Number& x, const Number& y, const DotLayout& layout, int ring) = 0;
  virtual Number matrix_product(const Number& x, const Number& w, const ProductShape& shape, int ring) = 0;

  [[nodiscard]] int parts() const { return parts_; }
  [[nodiscard]] Algebra algebra() const { return algebra_; }
  [[nodiscard]] Parts combine(const Parts& a, Word a_factor, const Parts& b, Word b_factor) const;

  /// This party's terms of sums of products.
  [[nodiscard]] Buffer dot_terms(const Number& x, const Number& y, const DotLayout& layout) const;

  /// Of single parts. It packs the smaller side, so that a weight is read where it lies.
  [[nodiscard]] Buffer multiply_words(const Buffer& x, const Buffer& w, const ProductShape& shape,
                                      int ring) const;

 private:
  static Plan plan_of(int ring, const Cut& cut);
  static Function with_adder(const Adder& adder, const Plan& plan, const Function& function);
  [[nodiscard]] Number run_sums(const Number& x, const Runs& runs, bool running) const;
  [[nodiscard]] Number times(const Number& x, const Buffer& factors, Broadcast broadcast) const;
  [[nodiscard]] Number multiply_in_field(const Number& x, const PackedMatrix& shorts) const;

  Device& device_;
  Algebra algebra_;
  int parts_;
  Evaluator evaluator_;
  Both<Word> unit_;
};

/// One party's scheme for one session of any protocol but `masked`. The keys must never serve another. `host`
/// is as for Session.
std::unique_ptr<Scheme> make_scheme(Protocol protocol, Peers& peers, Device& device, Device& host,
                                    const PairKeys& keys, Programs& programs);

/// The same functions with no parties and no privacy. It throws `internal` if a number leaves its range.
std::unique_ptr<Scheme> make_clear_scheme(Device& device, Programs& programs);

/// A party's share of a weight, from its replicated components under weight_modulus().
Number weight_share(Protocol protocol, int party, Device& device, std::array<Buffer, 2> components);

}  // namespace tercet::exact
