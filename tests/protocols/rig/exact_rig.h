#pragma once

// The rig for the exact engines. A program shows the rig its shares, which are opened once it has ended.

#include <ostream>

#include "protocols/exact/scheme.h"
#include "tests/protocols/rig/rig.h"

namespace tercet {

/// For the names of tests.
inline std::ostream& operator<<(std::ostream& stream, Protocol protocol) {
  return stream << protocol_name(protocol);
}

}  // namespace tercet

namespace tercet::test {

inline constexpr std::array kExactProtocols = {Protocol::replicated, Protocol::aby3, Protocol::bgw};

/// One party of a run, or the only one in cleartext.
class ExactParty {
 public:
  struct Shown {
    enum class Form { ring, field, bits, delivered };

    Form form;
    int width;  ///< The ring, or how many planes.
    std::size_t count;
    std::array<std::vector<Word>, 2> parts;
  };

  ExactParty(exact::Scheme& scheme, int index) : scheme(scheme), index(index) {}

  // Shares of secrets, which are the same on every run. In the ring they hold junk beyond `ring`.

  exact::Number number(const Numbers& secret, int ring = 64);
  exact::Number words(const Numbers& secret, int ring = 64);  ///< Of scheme.ring().
  exact::Bits bits(const Numbers& secret, int width);
  std::array<exact::Indices, 2> components(const Numbers& secret, int ring = 64);

  void show(const exact::Number& x);
  void show(const exact::Bits& x);
  void show(const ResultShare& x);

  exact::Scheme& scheme;
  const int index;
  bool cleartext = false;
  Cost declared;  ///< For the program to fill in.
  std::vector<Shown> shown;

 private:
  int sharings_ = 0;
};

using ExactProgram = std::function<void(ExactParty&)>;

/// A view's result is every word that the party showed.
struct ExactRun : Transcript {
  Numbers values;  ///< All that was shown, in turn. Numbers are signed, and bits are not.
  Cost declared;
  Traffic before_proofs;  ///< Without the verify() that ends every run.
};

/// Throws `internal` unless redundant shares agree, and a client's have no bit beyond their width.
ExactRun run_exact(Protocol protocol, const ExactProgram& program, const RigOptions& options = {});

/// The values of the cleartext scheme.
Numbers run_clear(const ExactProgram& program);

/// These throw `internal` unless the three protocols give the same values. The second adds cleartext.
Numbers same_on_shares(const ExactProgram& program);
Numbers same_everywhere(const ExactProgram& program);

/// A primitive on some input. Its program declares its cost.
struct ExactCase {
  std::string name;
  ExactProgram program;
  Numbers expected;  ///< From plain integers.

  /// How many products aby3 has to prove, of integers and of bits, where the case says.
  std::optional<std::array<std::size_t, 2>> proved;
};

/// Every primitive, on `count` elements or rows. Between them they launch every kernel of sharing/exact.
std::vector<ExactCase> exact_cases(std::size_t count);

struct ExactAudit {
  int party = 0;
  std::optional<Stream> removed;
  bool every_bit = true;    ///< Otherwise a pad need only change its message, which takes one run.
  bool bit_by_bit = false;  ///< Also look for a pad used twice inside one message.
  std::size_t stride = 1;   ///< Count all the pads, but try only one in so many.
};

/// As audit(): with all inputs and the party's own keys fixed, each message must be the first that some
/// keystream of the third key changes. Returns what is wrong, or nothing.
///
/// It first sets aside what a party of aby3 could have worked out: a digest that it also sent, a commitment
/// to a seed that it receives, the second copy of an opening, and all that is opened but two factors, since
/// that must be their product and zeros.
///
/// A colluding client adds only the component that follows from its result and the party's two, for
/// run_exact() refuses any bit beyond the result's width.
std::string audit_exact(Protocol protocol, const ExactProgram& program, const ExactAudit& options);

}  // namespace tercet::test
