// From one layout to another, with no step that sees the secret.

#include <algorithm>
#include <cstring>

#include "core/digest.h"
#include "core/error.h"
#include "sharing/library/state.h"

namespace tercet::sharing {
namespace {

/// The vectors that each of `parties` gets from this add up to the secret.
Buffer additive_part(const ShareState& share, const std::vector<int>& parties) {
  Calculator calculator(share);
  if (share.layout.scheme == Scheme::shamir) {
    const std::vector<Word> weights = Interpolation(calculator.residues(), parties).weights_at(0);
    const Word weight = weights[std::ranges::find(parties, share.holder) - parties.begin()];
    return calculator.sum({{weight, share.vectors.front().data()}});
  }
  const Summands summands(share.layout);
  const std::vector<int> held = summands.held_by(share.holder);
  std::vector<Term> terms;
  for (std::size_t i = 0; i < held.size(); ++i) {
    if (summands.owner(parties, held[i], held[i]) == share.holder)
      terms.push_back({1, share.vectors[i].data()});
  }
  return calculator.sum(terms);
}

/// Each summand stands for a polynomial that is zero wherever the summand is not known.
Buffer shamir_point(const ShareState& share) {
  const Summands summands(share.layout);
  const std::vector<int> held = summands.held_by(share.holder);
  std::vector<Term> terms(held.size());
  for (std::size_t i = 0; i < held.size(); ++i)
    terms[i] = {summand_weight(share.layout, summands, held[i], share.holder), share.vectors[i].data()};
  return Calculator(share).sum(terms);
}

/// In ascending order.
std::vector<int> checked_senders(const ShareState& share, std::vector<int> senders) {
  if (senders.empty()) return everyone(share.layout);
  std::ranges::sort(senders);
  if (senders.front() < 0 || senders.back() >= share.layout.parties ||
      std::ranges::adjacent_find(senders) != senders.end())
    fail(ErrorKind::bad_input, "the senders must be different holders, from 0 to ", share.layout.parties - 1);
  if (std::ssize(senders) < share.layout.threshold) {
    fail(ErrorKind::bad_input, describe(share.layout), " needs ", share.layout.threshold,
         " senders, and reshare() was given ", senders.size());
  }
  if (!std::ranges::binary_search(senders, share.holder))
    fail(ErrorKind::bad_input, "reshare() was given the share of holder ", share.holder,
         ", which is not among the senders");
  return senders;
}

/// Holders exchange these, so what goes into one must never change.
Word request_digest(const ShareState& share, const std::vector<int>& senders) {
  const Layout& layout = share.layout;
  std::vector<Word> words = {share.origin, static_cast<Word>(layout.scheme),
                             static_cast<Word>(layout.parties), static_cast<Word>(layout.threshold)};
  words.insert(words.end(), senders.begin(), senders.end());
  Word request = 0;
  std::memcpy(&request, Sha256().add(std::as_bytes(std::span(words))).finish().data(), sizeof request);
  return request;
}

}  // namespace

Share convert(const Share& share, Scheme scheme) {
  const ShareState& old = whole_share(share, "convert()");
  if (scheme == old.layout.scheme) return share;
  ShareState result = old;
  result.layout = checked(
      {scheme, old.layout.domain, old.layout.parties, scheme == Scheme::additive ? 0 : old.layout.threshold});
  if (scheme == Scheme::replicated) {
    fail(ErrorKind::bad_input, "convert() cannot make replicated shares of ", describe(old.layout),
         ". Use reshare() and combine().");
  }
  result.vectors = {scheme == Scheme::shamir ? shamir_point(old) : additive_part(old, everyone(old.layout))};
  return std::move(result).publish();
}

std::vector<Share> reshare(const Share& share, const Layout& layout, const std::vector<int>& senders) {
  const ShareState& old = whole_share(share, "reshare()");
  const Layout complete = checked(layout);
  if (complete.domain != old.layout.domain) {
    fail(ErrorKind::bad_input, "reshare() keeps the domain, so it cannot go from ", describe(old.layout),
         " to ", describe(complete));
  }
  const std::vector<int> parties = checked_senders(old, senders);
  const Sender sender = {old.holder, static_cast<int>(parties.size()), request_digest(old, parties)};
  std::vector<Share> pieces;
  for (ShareState& piece : deal(old.backend, additive_part(old, parties), complete)) {
    piece.stage = Stage::piece;
    piece.sender = sender;
    pieces.push_back(std::move(piece).publish());
  }
  return pieces;
}

Share combine(const std::vector<Share>& pieces) {
  constexpr const char* kCall = "combine()";
  if (pieces.empty()) fail(ErrorKind::bad_input, kCall, " was given no pieces");
  const ShareState& first = ShareState::of(pieces.front());
  ShareState result = {.backend = first.backend, .layout = first.layout, .holder = first.holder};
  std::vector<ShareState> states;
  for (const Share& piece : pieces) {
    const ShareState& state = ShareState::of(piece);
    if (state.stage != Stage::piece)
      fail(ErrorKind::bad_input, kCall, " takes pieces from reshare(), and was given a whole share");
    check_alike(first, state, kCall);
    if (state.holder != first.holder)
      fail(ErrorKind::bad_input, kCall, " was given pieces for holders ", first.holder, " and ",
           state.holder);
    if (state.sender.request != first.sender.request) {
      fail(ErrorKind::bad_input, "senders ", first.sender.holder, " and ", state.sender.holder,
           " did not give reshare() the same sharing and the same list of senders");
    }
    if (std::ranges::any_of(
            states, [&](const ShareState& seen) { return seen.sender.holder == state.sender.holder; }))
      fail(ErrorKind::bad_input, kCall, " was given two pieces from sender ", state.sender.holder);
    result.origin += state.origin;
    states.push_back(state.on(first.backend));
  }
  if (std::ssize(states) != first.sender.count) {
    fail(ErrorKind::bad_input, kCall, " needs a piece from each of ", first.sender.count,
         " senders, and was given ", states.size());
  }
  Calculator calculator(first);
  for (std::size_t i = 0; i < first.vectors.size(); ++i) {
    std::vector<Term> terms(states.size());
    for (std::size_t j = 0; j < states.size(); ++j) terms[j].a = states[j].vectors[i].data();
    result.vectors.push_back(calculator.sum(terms));
  }
  return std::move(result).publish();
}

}  // namespace tercet::sharing
