#include "protocols/exact/maths/norm.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "protocols/exact/gates.h"
#include "protocols/exact/maths/functions.h"
#include "protocols/numerics.h"

namespace tercet::exact {
namespace {

struct NormPlan {
  NormPlan(std::size_t width, const NormOptions& options, const NormFormats& formats)
      : finest(formats.fine ? formats.fine->squares : formats.squares),
        floor(std::llrint(norm_floor(finest, width, options.epsilon))),
        short_log2(std::ilogb(short_row_limit(finest)) + formats.squares.fraction),
        inverse{.square_root = true,
                .numerator = options.length,
                .least_log2 = std::ilogb(static_cast<double>(floor)),
                .width = std::max(finest.bits, formats.squares.bits) - 1} {
    if (formats.fine) inverse.least_log2 = std::min(inverse.least_log2, short_log2);
    // The rows' own fraction bits cancel with those of their length.
    product = before_rounding(formats.output, inverse.fraction());
    ring = std::max({inverse.width, product.bits + 1, formats.output.bits + 1});
  }

  Format finest;  // Of the squares that have the floor.
  std::int64_t floor;
  int short_log2;
  Inverse inverse;
  Format product;
  int ring = 0;
};

struct Measured {
  Number rows;
  Number squares;
};

Measured measure(Scheme& scheme, const Fixed& x, std::size_t width, const NormFormats& formats,
                 const NormPlan& plan) {
  Number rows;
  if (!formats.fine) {
    rows = round(scheme, x, formats.input, plan.ring).number;
    return {rows, scheme.affine(scheme.dots(rows, rows, width, plan.ring), 1, plan.floor)};
  }
  const Function is_below = {concat("below ", plan.short_log2), [&](Circuit& circuit, const Wires& bits) {
                               return Wires{none_set(circuit, from(bits, plan.short_log2))};
                             }};
  Number fine;
  Number is_short;
  scheme.together(
      {[&] {
         fine =
             round(scheme, x, before_rounding(formats.input, formats.fine->input.fraction), plan.ring).number;
       },
       [&] {
         rows = round(scheme, x, formats.input, plan.ring).number;
         const Number squares = scheme.dots(rows, rows, width, plan.ring);
         is_short = compose_unsigned(
             scheme, scheme.split(squares, {.width = plan.inverse.width}, is_below).bits, plan.ring);
       }});
  rows = scheme.add(
      rows, scheme.product(repeat_each(scheme, is_short, width), scheme.add(fine, rows, {}, -1), plan.ring));
  return {rows, scheme.add(scheme.dots(rows, rows, width, plan.ring), is_short, {}, plan.floor)};
}

}  // namespace

Number norm(Scheme& scheme, const Fixed& x, std::size_t width, const NormOptions& options,
            const NormFormats& formats, int ring) {
  const NormPlan plan(width, options, formats);
  return in_tiles(scheme, x.size() / width, width, [&](std::size_t first, std::size_t count) {
    const auto [rows, squares] = measure(scheme, x.slice(first * width, count * width), width, formats, plan);
    const int product_ring = plan.product.bits + 1;
    const Number factors = repeat_each(scheme, invert(scheme, squares, plan.inverse, product_ring), width);
    return round(scheme, {scheme.product(rows, factors, product_ring), plan.product}, formats.output, ring)
        .number;
  });
}

}  // namespace tercet::exact
