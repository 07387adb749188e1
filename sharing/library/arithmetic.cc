// What one holder computes from its own shares.

#include <algorithm>

#include "core/error.h"
#include "sharing/library/state.h"

namespace tercet::sharing {
namespace {

/// `b` on the backend of `a`, once it is known that the two go together.
ShareState second_operand(const Share& a, const Share& b, const char* call) {
  const ShareState& first = whole_share(a, call);
  const ShareState& second = whole_share(b, call);
  check_alike(first, second, call);
  if (first.holder != second.holder) {
    fail(ErrorKind::bad_input, call, " was given shares of holders ", first.holder, " and ", second.holder,
         ". Each holder computes on its own shares.");
  }
  return second.on(first.backend);
}

Share add_or_subtract(const Share& a, const Share& b, bool negate) {
  const ShareState other = second_operand(a, b, negate ? "subtract()" : "add()");
  ShareState result = ShareState::of(a);
  Calculator calculator(result);
  const Word factor = negate ? calculator.residues().largest : 1;
  for (std::size_t i = 0; i < result.vectors.size(); ++i)
    result.vectors[i] = calculator.sum({{1, result.vectors[i].data()}, {factor, other.vectors[i].data()}});
  result.origin += negate ? -other.origin : other.origin;
  if (other.stage == Stage::product) result.stage = Stage::product;
  return std::move(result).publish();
}

/// Public values as a factor, if there is one for all, or else as a vector.
struct PublicValues {
  PublicValues(Calculator& calculator, const ShareState& share, const Values& values) {
    if (values.size() != 1 && values.size() != share.size()) {
      fail(ErrorKind::bad_input, "a share of ", share.size(),
           " elements takes as many public values, or one, not ", values.size());
    }
    check_values(values, share.layout.domain, "the public values");
    if (values.size() == 1) {
      factor = values.front();
    } else {
      vector = calculator.upload(values);
    }
  }

  Word factor = 1;
  Buffer vector;
};

/// This holder's part of the products of all pairs of summands.
std::vector<Term> cross_terms(const ShareState& a, const ShareState& b) {
  const Summands summands(a.layout);
  const std::vector<int> parties = everyone(a.layout);
  const std::vector<int> held = summands.held_by(a.holder);
  std::vector<Term> terms;
  for (std::size_t i = 0; i < held.size(); ++i) {
    for (std::size_t j = 0; j < held.size(); ++j) {
      if (summands.owner(parties, held[i], held[j]) == a.holder)
        terms.push_back({1, a.vectors[i].data(), b.vectors[j].data()});
    }
  }
  return terms;
}

}  // namespace

Share add(const Share& a, const Share& b) {
  return add_or_subtract(a, b, false);
}

Share subtract(const Share& a, const Share& b) {
  return add_or_subtract(a, b, true);
}

Share add_public(const Share& share, const Values& values) {
  ShareState result = whole_share(share, "add_public()");
  Calculator calculator(result);
  const PublicValues addend(calculator, result, values);
  // They go to every point of a polynomial, or to summand 0.
  const std::vector<int> held = result.layout.scheme == Scheme::shamir
                                    ? std::vector{0}
                                    : Summands(result.layout).held_by(result.holder);
  if (const auto found = std::ranges::find(held, 0); found != held.end()) {
    Buffer& vector = result.vectors[found - held.begin()];
    vector = calculator.sum({{1, vector.data()}, {addend.factor, addend.vector.data()}});
  }
  return std::move(result).publish();
}

Share multiply_public(const Share& share, const Values& values) {
  ShareState result = whole_share(share, "multiply_public()");
  Calculator calculator(result);
  const PublicValues scale(calculator, result, values);
  for (Buffer& vector : result.vectors)
    vector = calculator.sum({{scale.factor, vector.data(), scale.vector.data()}});
  return std::move(result).publish();
}

Share multiply(const Share& a, const Share& b) {
  const ShareState other = second_operand(a, b, "multiply()");
  ShareState result = ShareState::of(a);
  Layout& layout = result.layout;
  const int needed = 2 * layout.threshold - 1;
  if (needed > layout.parties) {
    fail(ErrorKind::bad_input, "shares that are ", describe(layout),
         " have no local product. It takes replicated or ",
         "shamir shares whose threshold is at most half of the parties, rounded up: reshare() to those "
         "first.");
  }
  Calculator calculator(result);
  if (layout.scheme == Scheme::shamir) {
    result.vectors = {calculator.sum({{1, result.vectors.front().data(), other.vectors.front().data()}})};
    layout.threshold = needed;
  } else {
    result.vectors = {calculator.sum(cross_terms(result, other))};
    layout = checked({Scheme::additive, layout.domain, layout.parties});
  }
  result.origin += other.origin;
  result.stage = Stage::product;
  return std::move(result).publish();
}

}  // namespace tercet::sharing
