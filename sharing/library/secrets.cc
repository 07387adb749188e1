// From a secret to shares, and back.

#include <algorithm>

#include "core/error.h"
#include "sharing/library/state.h"

namespace tercet::sharing {
namespace {

void deal_points(Calculator& calculator, const Buffer& secret, std::vector<ShareState>& shares) {
  std::vector<Buffer> coefficients = {secret};
  while (std::ssize(coefficients) < shares.front().layout.threshold)
    coefficients.push_back(calculator.random());
  for (ShareState& share : shares) {
    std::vector<Term> terms;
    Word power = 1;
    for (const Buffer& coefficient : coefficients) {
      terms.push_back({power, coefficient.data()});
      power = calculator.residues().multiply(power, point_of(share.holder));
    }
    share.vectors = {calculator.sum(terms)};
  }
}

void deal_summands(Calculator& calculator, const Buffer& secret, std::vector<ShareState>& shares) {
  const Summands summands(shares.front().layout);
  std::vector<Buffer> vectors;
  std::vector<Term> rest = {{1, secret.data()}};
  while (std::ssize(vectors) + 1 < summands.count())
    rest.push_back({calculator.residues().largest, vectors.emplace_back(calculator.random()).data()});
  vectors.push_back(calculator.sum(rest));
  for (ShareState& share : shares) {
    for (const int summand : summands.held_by(share.holder)) share.vectors.push_back(vectors[summand]);
  }
}

void check_agreement(Calculator& calculator, std::vector<Term> expected, const Buffer& found) {
  expected.push_back({calculator.residues().largest, found.data()});
  if (std::ranges::any_of(calculator.download(calculator.sum(expected)),
                          [](Word word) { return word != 0; })) {
    fail(ErrorKind::cheating,
         "the shares contradict one another: a holder changed its share, or took other steps than the rest");
  }
}

/// The first `threshold` shares fix the polynomial, and each further one must lie on it.
std::vector<Term> join_points(Calculator& calculator, const std::vector<ShareState>& shares) {
  const std::size_t threshold = shares.front().layout.threshold;
  std::vector<int> holders(threshold);
  for (std::size_t i = 0; i < threshold; ++i) holders[i] = shares[i].holder;
  const Interpolation interpolation(calculator.residues(), holders);
  const auto value_at = [&](Word point) {
    const std::vector<Word> weights = interpolation.weights_at(point);
    std::vector<Term> terms(threshold);
    for (std::size_t i = 0; i < threshold; ++i) terms[i] = {weights[i], shares[i].vectors.front().data()};
    return terms;
  };
  for (const ShareState& share : std::span(shares).subspan(threshold))
    check_agreement(calculator, value_at(point_of(share.holder)), share.vectors.front());
  return value_at(0);
}

/// Every copy of a summand must equal the first.
std::vector<Term> join_summands(Calculator& calculator, const std::vector<ShareState>& shares) {
  const Summands summands(shares.front().layout);
  std::vector<Term> terms(summands.count());
  for (const ShareState& share : shares) {
    const std::vector<int> held = summands.held_by(share.holder);
    for (std::size_t i = 0; i < held.size(); ++i) {
      Term& term = terms[held[i]];
      if (term.a == nullptr) term.a = share.vectors[i].data();
      if (term.a != share.vectors[i].data()) check_agreement(calculator, {term}, share.vectors[i]);
    }
  }
  return terms;
}

}  // namespace

std::vector<ShareState> deal(const std::shared_ptr<BackendState>& backend, const Buffer& secret,
                             const Layout& layout) {
  ShareState blank = {.backend = backend, .layout = layout};
  random_bytes(std::as_writable_bytes(std::span(&blank.origin, 1)));
  std::vector<ShareState> shares(layout.parties, blank);
  for (int party = 0; party < layout.parties; ++party) shares[party].holder = party;
  Calculator calculator(*backend, layout.domain, secret.size());
  (layout.scheme == Scheme::shamir ? deal_points : deal_summands)(calculator, secret, shares);
  return shares;
}

std::vector<Share> Backend::split(const Values& secret, const Layout& layout) const {
  const Layout complete = checked(layout);
  if (secret.empty() || secret.size() > kMostValues)
    fail(ErrorKind::bad_input, "a secret has 1 to ", kMostValues, " elements, not ", secret.size());
  check_values(secret, layout.domain, "the secret");
  const Buffer vector = Calculator(*state_, layout.domain, secret.size()).upload(secret);
  std::vector<Share> shares;
  for (ShareState& share : deal(state_, vector, complete)) shares.push_back(std::move(share).publish());
  return shares;
}

Values reconstruct(const std::vector<Share>& shares) {
  constexpr const char* kCall = "reconstruct()";
  if (shares.empty()) fail(ErrorKind::bad_input, kCall, " was given no shares");
  const ShareState& first = ShareState::of(shares.front());
  std::vector<ShareState> states;
  for (const Share& share : shares) {
    const ShareState& state = whole_share(share, kCall);
    check_alike(first, state, kCall);
    if (state.stage == Stage::product) {
      fail(ErrorKind::bad_input, kCall,
           " was given the local parts of a product, which show more than the product. ",
           "Pass them through reshare() and combine() first.");
    }
    if (state.origin != first.origin) {
      fail(ErrorKind::bad_input, "the shares of holders ", first.holder, " and ", state.holder,
           " are not of the same sharing: they come from different splits, or by different steps");
    }
    if (std::ranges::count(states, state.holder, &ShareState::holder) > 0)
      fail(ErrorKind::bad_input, kCall, " was given two shares of holder ", state.holder);
    states.push_back(state.on(first.backend));
  }
  if (std::ssize(states) < first.layout.threshold) {
    fail(ErrorKind::bad_input, describe(first.layout), " needs ", first.layout.threshold, " shares, and ",
         kCall, " was given ", states.size());
  }
  Calculator calculator(first);
  const auto join = first.layout.scheme == Scheme::shamir ? join_points : join_summands;
  return calculator.download(calculator.sum(join(calculator, states)));
}

}  // namespace tercet::sharing
