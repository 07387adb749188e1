#include "privacy/masked/counting.h"

#include <algorithm>

#include "core/fixed_point.h"
#include "privacy/release_plan.h"
#include "protocols/masked/comparisons.h"
#include "protocols/masked/conversions.h"
#include "protocols/masked/inputs.h"
#include "protocols/masked/run_step.h"
#include "protocols/masked/sampling.h"

namespace tercet::privacy {
namespace {

using namespace masked;

/// Three flags less 2 need this many bits.
constexpr int kFlagsRing = 3;

struct TermRings {
  TermRings(const TermCounting& counting, std::size_t records)
      : cap(std::min(counting.cap, counting.tokens)),
        repeats(std::min(counting.repeats, cap)),
        place(index_bits(counting.vocabulary + 1)),
        low(place / 2),
        position(index_bits(counting.tokens) + 3),
        count(index_bits(records * repeats + 1) + 2) {}

  Word cap;
  Word repeats;
  int place;     // Place 0 takes what is not counted, and a token is at its id plus 1.
  int low;       // The low part of a place.
  int position;  // For counts within a record.
  int count;
};

Masked plus(Local local, const Masked& x, Word number) {
  return local.shift_and_add(x, 0, local.known({&number, 1}), each_row(1), x.ring);
}

/// Terms of 2 for each token that neither repeats too often nor comes after the cap, and of less for the
/// rest.
Terms within_caps(Session& session, const Operand& ids, std::size_t tokens, const TermRings& rings) {
  const Local local = session.local();
  const Masked gaps = pair_differences(local, narrow(session, as_terms(ids), 0, rings.place + 2), tokens);
  Terms below;
  Terms not_above;
  session.together({[&] { below = sign_bits(session, gaps, rings.position); },
                    [&] { not_above = sign_bits(session, plus(local, gaps, -Word{1}), rings.position); }});
  const Terms seen = earlier_sums(local, local.subtract(not_above, below), tokens);
  const Terms fresh =
      sign_bits(session, narrow(session, seen.plus(-rings.repeats), 0, rings.position), rings.position);
  const Masked counted = prefix_sums(local, narrow(session, fresh, 0, rings.position), tokens);
  return local.add(fresh, sign_bits(session, plus(local, counted, -rings.cap - 1), kFlagsRing));
}

/// Each token's id plus 1 if it is counted, and otherwise 0.
Terms places_of(Session& session, const Terms& words, const Terms& lengths, std::size_t tokens,
                const TermRings& rings) {
  const Local local = session.local();
  Operand ids;
  Operand present;
  session.together({[&] { ids = low_part(session, words, rings.place); },
                    [&] { present = presence(session, lengths, tokens); }});
  const Terms flags = local.add(within_caps(session, ids, tokens, rings), as_terms(present));
  const Masked missing = narrow(session, local.times(flags, -Word{1}, 0).plus(2), 0, kFlagsRing);
  const Operand kept = refresh(session, sign_bits(session, missing, rings.place), 0, rings.place);
  return local.add(local.multiply(ids, kept), as_terms(kept));
}

/// Each group's one-hots as the columns of a matrix.
Operand one_hot_columns(Session& session, const Masked& places, std::size_t groups, int ring) {
  const std::size_t width = std::size_t{1} << places.ring;
  const std::size_t run = places.size() / groups;
  return session.local().gather(refresh(session, one_hots(session, places, ring), 0, ring),
                                {{groups, run * width}, {width, 1}, {run, width}});
}

}  // namespace

Terms one_hots(Session& session, const Masked& places, int ring) {
  const Buffer dealt =
      run_step(session, MaskOneHotStep{places.words.data(), places.ring, ring},
               element_count({places.size(), std::size_t{1} << places.ring}), {places.words});
  const Buffer out = session.device().allocate(dealt.size());
  launch(session.device(), TurnRows{dealt.data(), places.words.data(), places.ring, out.data()}, out.size());
  return {out, ring};
}

Cost one_hots_cost(int place_bits, int ring) {
  return cost_of(MaskOneHotStep{.ring = ring}) * (std::size_t{1} << place_bits);
}

Terms top_labels(Session& session, const Terms& logits, const Format& format, std::size_t labels) {
  const std::size_t rows = logits.size() / labels;
  const Masked top = sample(session, logits, {format, labels}, {session.device().zeros(rows)});
  return session.local().gather(one_hots(session, top, kFullRing),
                                {{rows, std::size_t{1} << top.ring}, {labels, 1}});
}

Cost top_labels_cost(const Format& format, std::size_t labels) {
  return sample_cost({format, labels}) + one_hots_cost(index_bits(labels), kFullRing);
}

Terms randomise(Session& session, const Terms& truths, std::size_t labels, Word forcing) {
  const Local local = session.local();
  const std::size_t rows = truths.size();
  const Operand coins = low_part(session, session.random_terms(rows), kCoinBits);
  std::vector<Word> ends(labels);
  for (std::size_t label = 0; label < labels; ++label) ends[label] = -(label + 1) * forcing;
  const Masked repeated =
      local.gather(narrow(session, as_terms(coins), 0, kCoinBits + 2), {{rows, 1}, {labels, 0}});
  const Masked gaps = local.shift_and_add(repeated, 0, local.known(ends), each_row(labels), repeated.ring);

  // The coin is past the end of as many labels' values as the label that it forces, or past them all.
  Terms past = local.times(sign_bits(session, gaps, kFullRing), -Word{1}, 0).plus(1);
  const Terms forced = row_sums(local, past, Rows(rows, labels));
  past.words = past.words.slice(labels - 1, past.size() - labels + 1);
  Operand is_free;
  Operand change;
  session.together({[&] {
                      is_free = refresh(session, local.gather(past, {{rows, labels}}), 0, kFullRing);
                    },
                    [&] { change = refresh(session, truths.plus(-labels), 0, kFullRing); }});
  return local.add(forced, local.multiply(is_free, change));
}

Cost randomise_cost(std::size_t labels) {
  return low_part_cost(kCoinBits) + narrow_cost(kCoinBits + 2) +
         sign_bits_cost(kCoinBits + 2, kFullRing) * labels + refresh_cost(kFullRing) * 2;
}

Terms count_terms(Session& session, const Terms& ids, const Terms& lengths, const TermCounting& counting,
                  std::size_t groups) {
  const Local local = session.local();
  const TermRings rings(counting, lengths.size() / groups);
  const Terms places = places_of(session, ids, lengths, counting.tokens, rings);

  // A place's one-hot is the outer product of those of its high and low parts, so their sum is a matrix
  // product.
  const Terms low = as_terms(low_part(session, places, rings.low));
  Operand highs;
  Operand lows;
  session.together(
      {[&] {
         // Its m and λ have the same low bits, so dropping them is exact.
         const Masked high = narrow(session, local.subtract(places, low), 0, rings.place);
         highs = one_hot_columns(session, local.drop_bits(high, rings.low), groups, rings.count);
       },
       [&] { lows = one_hot_columns(session, narrow(session, low, 0, rings.low), groups, rings.count); }});
  Terms counts =
      local.multiply(highs, local.pack(lows, {groups, std::size_t{1} << rings.low, ids.size() / groups}), 0);
  counts.words = counts.words.slice(1, counts.size() - 1);
  counts = local.gather(counts, {{groups, std::size_t{1} << rings.place}, {counting.vocabulary, 1}});
  return as_terms(extend(session, narrow(session, counts, 0, rings.count), kFullRing));
}

Cost count_terms_cost(const TermCounting& counting, std::size_t records) {
  const TermRings rings(counting, records);
  const auto columns = [&](int bits) {
    return one_hots_cost(bits, rings.count) + refresh_cost(rings.count) * (1U << bits);
  };
  const Cost pair = sign_bits_cost(rings.place + 2, rings.position) * 2;
  const Cost token = low_part_cost(rings.place) + narrow_cost(rings.place + 2) + narrow_cost(rings.position) +
                     sign_bits_cost(rings.position, rings.position) + narrow_cost(rings.position) +
                     sign_bits_cost(rings.position, kFlagsRing) + narrow_cost(kFlagsRing) +
                     sign_bits_cost(kFlagsRing, rings.place) + refresh_cost(rings.place) +
                     low_part_cost(rings.low) + narrow_cost(rings.place) + columns(rings.place - rings.low) +
                     (narrow_cost(rings.low) + columns(rings.low)).overlapped();
  const Cost record = presence_cost(counting.tokens).overlapped() + pair * pairs_before(counting.tokens) +
                      token * counting.tokens;
  return record * records +
         (narrow_cost(rings.count) + extend_cost(rings.count, kFullRing)) * counting.vocabulary;
}

}  // namespace tercet::privacy
