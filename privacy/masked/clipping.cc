#include "privacy/masked/clipping.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/fixed_point.h"
#include "protocols/masked/comparisons.h"
#include "protocols/masked/conversions.h"
#include "protocols/masked/inverse.h"

namespace tercet::privacy {
namespace {

using namespace masked;

constexpr int kSquaresFraction = 16;

struct ClipFormats {
  explicit ClipFormats(const ClipPlan& plan)
      : mapped(mapped_format(plan)),
        squares_ring(2 * plan.length_log2 + kSquaresFraction + 2),
        inverse{.square_root = true,
                .factor = plan.margin,
                .fraction = kSquaresFraction,
                .least = std::ldexp(1, kSquaresFraction),
                .most = std::ldexp(1, squares_ring - 1)} {}

  Format mapped;
  int squares_ring;
  Inverse inverse;
};

int check_ring(const Format& format, std::size_t width) {
  return 2 * narrow_ring(format) + index_bits(width) + 1;
}

/// An operand of 1 where `x` is not negative, and of 0 elsewhere.
Operand not_negative(Session& session, const Masked& x) {
  return refresh(session, session.local().times(wide_sign_bits(session, x, kFullRing), -Word{1}, 0).plus(1),
                 0, kFullRing);
}

Cost not_negative_cost(int ring) {
  return wide_sign_bits_cost(ring, kFullRing) + refresh_cost(kFullRing);
}

}  // namespace

Operand map_and_clip(Session& session, const Terms& vectors, const ClipPlan& plan) {
  const Local local = session.local();
  const ClipFormats formats(plan);
  Terms mapped = local.map(vectors, plan.matrix, plan.inputs, plan.matrix_fraction);
  mapped = local.add(mapped, as_terms(Masked{local.known(plan.offset).words, kFullRing, mapped.fraction}),
                     each_row(plan.outputs));
  const Operand rows = rescale(session, mapped, formats.mapped, kFullRing);

  // A block's factor is 1 / sqrt(max(1, its squared length)).
  const Terms squares = local.row_dots(rows, rows, plan.block_width());
  const Masked excess =
      narrow(session, squares.plus(-(Word{1} << squares.fraction)), kSquaresFraction, formats.squares_ring);
  Operand is_long;
  Operand wide_excess;
  session.together({[&] { is_long = not_negative(session, excess); },
                    [&] { wide_excess = widen(session, excess, kFullRing); }});
  const Operand factors =
      invert(session, local.multiply(wide_excess, is_long).plus(Word{1} << kSquaresFraction), formats.inverse,
             kFullRing);

  std::vector<Word> radii;
  radii.reserve(plan.radii.size());
  for (const std::int64_t radius : plan.radii) radii.push_back(radius >> kRadiusShift);
  const Operand scales = local.times(factors, radii, each_row(radii.size()), kGridFraction - kRadiusShift);
  return rescale(session, local.multiply(rows, scales, each_column(plan.block_width())), kGridFormat,
                 kFullRing);
}

Cost map_and_clip_cost(const ClipPlan& plan) {
  const ClipFormats formats(plan);
  const Cost block = narrow_cost(formats.squares_ring) + not_negative_cost(formats.squares_ring) +
                     widen_cost(formats.squares_ring, kFullRing).overlapped() +
                     invert_cost(formats.inverse, kFullRing);
  const Cost value = rescale_cost(narrow_ring(formats.mapped), kFullRing) +
                     rescale_cost(narrow_ring(kGridFormat), kFullRing);
  return block * plan.radii.size() + value * plan.outputs;
}

Terms zero_if_long(Session& session, const Operand& rows, const Balls& balls) {
  const Local local = session.local();
  const int ring = check_ring(balls.format, balls.width);
  ensure(rows.ring == kFullRing && rows.fraction == balls.format.fraction && ring <= kFullRing,
         "the squares of these rows might wrap");
  std::vector<Word> limits;
  for (const std::int64_t radius : balls.radii) {
    ensure(radius > 0 && radius >> narrow_ring(balls.format) == 0, "a radius does not fit its format");
    limits.push_back(radius * radius);
  }
  const Terms squares = local.row_dots(rows, rows, balls.width);
  const Masked known = {local.known(limits).words, kFullRing, squares.fraction};
  const Terms room = local.add(local.times(squares, -Word{1}, 0), as_terms(known), each_row(limits.size()));
  return local.multiply(rows, not_negative(session, narrow(session, room, room.fraction, ring)),
                        each_column(balls.width));
}

Cost zero_if_long_cost(const Format& format, std::size_t width) {
  return narrow_cost(check_ring(format, width)) + not_negative_cost(check_ring(format, width));
}

}  // namespace tercet::privacy
