#include "sharing/masked/shared.h"

#include <algorithm>

#include "core/error.h"
#include "sharing/launch.h"

namespace tercet::masked {
Terms Terms::with_fraction(int least) const {
  Terms finer = scaled_up(std::max(0, least - fraction));
  finer.fraction = std::max(least, fraction);
  return finer;
}

Terms Terms::scaled_up(int power) const {
  ensure(power >= 0 && shift + power < 64, "a share cannot be scaled by 2^", power);
  return {words, std::min(kFullRing, ring + power), fraction, form, shift + power, constant << power};
}

Terms Terms::plus(Word units) const {
  Terms more = *this;
  more.constant += units;
  return more;
}

Operand as_operand(const Terms& x) {
  ensure(x.form == Form::operand && x.shift == 0 && x.constant == 0, "a share is not an operand");
  return {x.words, x.ring, x.fraction};
}

TermReader Local::reader(const Terms& x) const {
  TermReader reader = {
      .words = x.words.data(), .factor = Word{1} << x.shift, .constant = party_ == 0 ? x.constant : 0};
  if (x.form == Form::terms || x.form == Form::pair) return reader;
  if (party_ == kHelper) {
    reader.factor = x.form == Form::operand ? 0 : -reader.factor;
  } else if (x.form == Form::masked) {
    if (party_ == 1) reader.factor = 0;
  } else {
    // The evaluators' words have an even sum, so one rounds its half up and the other down.
    reader.drop = 1;
    reader.round_up = party_ == 0 ? 1 : 0;
  }
  return reader;
}

Operand Local::operand(std::array<Buffer, 2> components, int fraction) const {
  // With m = c1, λA = −c0 and λB = −c2, the words are 2·c0 + c1, c1 + 2·c2 and c0 − c2.
  constexpr std::array<std::array<Word, 2>, 3> kFactors = {{{2, 1}, {1, 2}, {~Word{0}, 1}}};
  const auto [first, second] = kFactors.at(party_);
  check_broadcast(components[0].size(), components[1].size(), {});
  Buffer out = std::move(components[0]);
  launch(device_, Sum{{out.data(), first}, {components[1].data(), second}, {}, out.data()}, out.size());
  return {std::move(out), kFullRing, fraction};
}

Masked Local::known(std::span<const Word> numbers) const {
  return {party_ == kHelper ? device_.zeros(numbers.size()) : device_.upload_words(numbers), kFullRing, 0};
}

Operand Local::known_operand(std::span<const Word> numbers) const {
  return {known(numbers).words, kFullRing, 0};
}

Masked Local::shift_and_add(const Masked& a, int shift, const Masked& b, Broadcast broadcast,
                            int ring) const {
  check_broadcast(a.size(), b.size(), broadcast);
  ensure(ring <= a.ring + shift && ring <= b.ring, "a sum cannot be wider than its parts");
  const Buffer out = device_.allocate(a.size());
  launch(device_, Sum{{a.words.data(), Word{1} << shift}, {b.words.data()}, broadcast, out.data()},
         out.size());
  return {out, ring, a.fraction + shift};
}

Masked Local::drop_bits(const Masked& x, int bits) const {
  ensure(bits < x.ring, "a share of ", x.ring, " bits cannot lose ", bits);
  const Buffer out = device_.allocate(x.size());
  launch(device_, Sum{{.words = x.words.data(), .drop = bits}, {x.words.data(), 0}, {}, out.data()},
         out.size());
  return {out, x.ring - bits, x.fraction - bits};
}

Terms Local::times(const Terms& x, Word factor, int fraction) const {
  const Buffer out = device_.allocate(x.size());
  Sum sum = {reader(x), {x.words.data(), 0}, {}, out.data()};
  sum.a.factor *= factor;
  sum.a.constant *= factor;
  launch(device_, sum, out.size());
  return {out, x.ring, x.fraction + fraction};
}

Operand Local::times(const Operand& x, std::span<const Word> factors, Broadcast broadcast,
                     int fraction) const {
  const Operand scale = {device_.upload_words(factors), kFullRing};
  return {multiply(x, scale, broadcast).words, x.ring, x.fraction + fraction};
}

Terms Local::map(const Terms& x, std::span<const Word> matrix, std::size_t depth, int fraction) const {
  const PackedMatrix packed =
      device_.pack(device_.upload_words(matrix), {1, matrix.size() / depth, depth}, x.ring);
  return {device_.multiply(join({&x, 1}).words, x.size() / depth, packed, x.ring), x.ring,
          x.fraction + fraction};
}

Terms Local::join(std::span<const Terms> parts) const {
  std::size_t size = 0;
  for (const Terms& part : parts) size += part.size();
  Terms joined = {device_.allocate(element_count({size})), kFullRing, parts.front().fraction};
  Word* out = joined.words.data();
  for (const Terms& part : parts) {
    ensure(part.fraction == joined.fraction, "shares of different fractions were joined");
    launch(device_, Sum{reader(part), {part.words.data(), 0}, {}, out}, part.size());
    out += part.size();
    joined.ring = std::min(joined.ring, part.ring);
  }
  return joined;
}

Terms Local::combine(const Terms& a, const Terms& b, Broadcast broadcast, Word b_factor) const {
  check_broadcast(a.size(), b.size(), broadcast);
  const Terms left = a.with_fraction(b.fraction);
  const Terms right = b.with_fraction(a.fraction);
  const Buffer out = device_.allocate(a.size());
  Sum sum = {reader(left), reader(right), broadcast, out.data()};
  sum.b.factor *= b_factor;
  sum.b.constant *= b_factor;
  launch(device_, sum, out.size());
  return {out, std::min(left.ring, right.ring), left.fraction};
}

Terms Local::add(const Terms& a, const Terms& b, Broadcast broadcast) const {
  return combine(a, b, broadcast, 1);
}

Terms Local::subtract(const Terms& a, const Terms& b, Broadcast broadcast) const {
  return combine(a, b, broadcast, ~Word{0});
}

Terms Local::multiply(const Operand& a, const Operand& b, Broadcast broadcast) const {
  check_broadcast(a.size(), b.size(), broadcast);
  const Buffer out = device_.allocate(a.size());
  launch(device_, Product{a.words.data(), b.words.data(), broadcast, out.data()}, out.size());
  return {out, std::min(a.ring, b.ring), a.fraction + b.fraction, Form::product};
}

Terms Local::multiply(const Operand& a, const PackedMatrix& b, int b_fraction, const Fusion& fusion) const {
  const int fraction = a.fraction + b_fraction;
  int ring = std::min(a.ring, b.bits - 1);
  ProductForm form = {.heads = fusion.heads};
  if (fusion.addend.size() > 0) {
    const int shift = fusion.addend_log2 + fraction - fusion.addend.fraction;
    ensure(shift >= 0 && shift < 64, "a product's addend cannot be scaled by 2^", shift);
    ring = std::min(ring, fusion.addend.ring + shift);
    // The evaluators' operands add up to twice their secret, as their products do. So the sum is still a
    // product, which whatever reads it will halve.
    if (party_ != kHelper) form = {fusion.heads, fusion.addend.words, Word{1} << shift};
  }
  const std::size_t rows = a.size() / (b.shape.batch * b.shape.depth);
  return {device_.multiply_as(form, a.words, rows, b, ring + 1), ring, fraction, Form::product};
}

PackedMatrix Local::pack(const Operand& b, MatrixShape shape, PackForm form) const {
  return device_.pack_as(form, b.words, shape, b.ring + 1);
}

Terms Local::row_dots(const Operand& a, const Operand& b, std::size_t width) const {
  ensure(a.size() % width == 0 && (b.size() == width || b.size() == a.size()), "rows of unequal width");
  const Buffer out = device_.allocate(a.size() / width);
  launch(device_, RowDot{a.words.data(), b.words.data(), width, b.size() == width ? 0 : width, out.data()},
         out.size(), width);
  return {out, std::min(a.ring, b.ring), a.fraction + b.fraction, Form::product};
}

Buffer Local::take_words(const Buffer& x, std::span<const Word> rows, std::size_t width) const {
  Buffer out = device_.allocate(element_count({rows.size(), width}));
  ensure(*std::max_element(rows.begin(), rows.end()) < x.size() / width, "a row lies beyond its tensor");
  const Buffer list = device_.upload_words(rows);
  launch(device_, TakeRows{x.data(), list.data(), static_cast<std::uint32_t>(width), out.data()}, out.size());
  return out;
}

}  // namespace tercet::masked
