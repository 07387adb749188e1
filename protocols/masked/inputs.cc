#include "protocols/masked/inputs.h"

#include <algorithm>
#include <functional>

#include "core/fixed_point.h"
#include "protocols/masked/chunks.h"
#include "protocols/masked/comparisons.h"
#include "protocols/masked/conversions.h"
#include "protocols/masked/run_step.h"

namespace tercet::masked {
namespace {

int length_bits(std::size_t tokens) {
  return std::max(2, index_bits(tokens));
}

PresenceStep presence_step(const Word* lengths, std::size_t tokens) {
  const int bits = length_bits(tokens);
  return {lengths, bits, static_cast<std::uint32_t>(tokens), comparison_chunks(bits + 1), kFullRing};
}

std::size_t one_hot_words(std::size_t rows) {
  return divide_up(std::size_t{1} << index_bits(rows), 64);
}

/// The evaluators have component `helper` + 2 in common: it is the first's second, and the second's first.
Roles roles_around(int helper) {
  return {helper, next_party(helper), previous_party(helper)};
}

/// A table, or one component of it, as the evaluators of one lookup have it.
struct Lookup {
  MatrixShape shape;  // Transposed.
  int ring;
  Roles roles;
  std::function<Buffer(const Buffer& selection)> multiply;
};

/// An evaluator's one-hots times its table. A few tokens at a time, as a one-hot is as long as the
/// vocabulary.
Buffer select_rows(Session& session, const Buffer& one_hots, const Masked& ids, const Lookup& lookup) {
  constexpr std::size_t kTokensAtOnce = 192;
  Device& device = session.device();
  const std::size_t width = lookup.shape.rows;
  const std::size_t rows = lookup.shape.depth;
  Buffer selected = device.allocate(element_count({ids.size(), width}));
  for (std::size_t first = 0; first < ids.size(); first += kTokensAtOnce) {
    const std::size_t tokens = std::min(kTokensAtOnce, ids.size() - first);
    const Buffer selection = device.allocate(element_count({tokens, rows}));
    launch(device,
           SelectRows{one_hots.data() + first * one_hot_words(rows), ids.words.data() + first,
                      static_cast<std::uint32_t>(rows), ids.ring, selection.data()},
           selection.size());
    const Buffer part = lookup.multiply(selection);
    launch(device,
           Gather{part.data(),
                  {{}, {}, {}, {static_cast<std::uint32_t>(part.size()), 1}},
                  selected.slice(first * width, part.size()).data()},
           part.size());
  }
  return selected;
}

Buffer look_up(Session& session, const Terms& ids, const Lookup& lookup) {
  const Roles& roles = lookup.roles;
  const int id_bits = index_bits(lookup.shape.depth);
  const auto words = static_cast<std::uint32_t>(one_hot_words(lookup.shape.depth));
  const auto width = static_cast<std::uint32_t>(lookup.shape.rows);
  const Masked id = narrow(session, ids, 0, id_bits, roles);
  const Buffer one_hots =
      run_step(session, OneHotStep{id.words.data(), id_bits, words}, ids.size() * words, {id.words}, roles);
  const Buffer selected =
      session.party() == roles.helper ? Buffer{} : select_rows(session, one_hots, id, lookup);
  const UnsignStep step = {selected.data(), id.words.data(), one_hots.data(), id_bits,
                           words,           width,           lookup.ring};
  return run_step(session, step, ids.size() * width, {selected}, roles);
}

}  // namespace

Operand presence(Session& session, const Terms& lengths, std::size_t tokens) {
  const Masked masked = narrow(session, lengths, 0, length_bits(tokens));
  return {
      run_step(session, presence_step(masked.words.data(), tokens), lengths.size() * tokens, {masked.words}),
      kFullRing, 0};
}

Cost presence_cost(std::size_t tokens) {
  return narrow_cost(length_bits(tokens)) + cost_of(presence_step(nullptr, tokens)) * tokens;
}

Operand low_part(Session& session, const Terms& words, int bits) {
  // Opening leaves zeros above m and λ, so m − λ is the number, less 2^bits where it is negative.
  const Masked opened = narrow(session, words, 0, bits);
  const Terms wraps = sign_bits(session, {opened.words, bits + 1}, kFullRing - bits);
  return refresh(session,
                 session.local().add(as_terms(Masked{opened.words, kFullRing}), wraps.scaled_up(bits)), 0,
                 kFullRing);
}

Cost low_part_cost(int bits) {
  return narrow_cost(bits) + sign_bits_cost(bits + 1, kFullRing - bits) + refresh_cost(kFullRing);
}

Table pack_table(Device& device, const std::array<Buffer, 2>& components, std::size_t rows, int fraction,
                 int ring) {
  const std::size_t width = components[0].size() / rows;
  const auto pack = [&](const Buffer& component) {
    return device.pack_as({.transposed = true}, component, {1, width, rows}, ring);
  };
  return {{pack(components[0]), pack(components[1])}, fraction};
}

Terms look_up_rows(Session& session, const Terms& ids, const Table& table) {
  const PackedMatrix& any = table.components[0];
  std::array<Terms, kParties> parts;
  session.for_each(kParties, [&](std::size_t helper) {
    const Roles roles = roles_around(static_cast<int>(helper));
    const PackedMatrix& own = table.components.at(session.party() == roles.first ? 1 : 0);
    const auto multiply = [&](const Buffer& selection) {
      return session.device().multiply(selection, selection.size() / own.shape.depth, own, own.bits);
    };
    parts.at(helper) = {look_up(session, ids, {any.shape, any.bits, roles, multiply}), any.bits,
                        table.fraction};
  });
  return session.local().add(session.local().add(parts[0], parts[1]), parts[2]);
}

Cost look_up_rows_cost(std::size_t rows, std::size_t width, int ring) {
  // Everyone waits for a helper here, so each of the two dealings is a round too.
  const Cost dealings = {.rounds = 2};
  return look_up_public_rows_cost(rows, width, ring) * kParties + dealings;
}

Terms look_up_rows(Session& session, const Terms& ids, const PublicMatrix& table, int ring, int fraction) {
  const auto multiply = [&](const Buffer& selection) {
    return table.multiply(session.device(), selection, ring);
  };
  return {look_up(session, ids, {table.shorts.shape, ring, roles_around(kHelper), multiply}), ring, fraction};
}

Cost look_up_public_rows_cost(std::size_t rows, std::size_t width, int ring) {
  return narrow_cost(index_bits(rows)) + cost_of(OneHotStep{.words = 1}) * one_hot_words(rows) +
         cost_of(UnsignStep{.words = 1, .width = 1, .ring = ring}) * width;
}

Terms hand_over(Session& session, const Terms& x) {
  const Terms refreshed = as_terms(refresh(session, x, x.fraction, x.ring));
  return session.local().join({&refreshed, 1});
}

Cost hand_over_cost(int ring) {
  return refresh_cost(ring);
}

}  // namespace tercet::masked
