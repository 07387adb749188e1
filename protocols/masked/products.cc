#include "protocols/masked/products.h"

#include <algorithm>

#include "core/error.h"
#include "protocols/masked/conversions.h"
#include "protocols/masked/run_step.h"

namespace tercet::masked {
namespace {

Landing landing_of(int fraction, const Target& target) {
  const Landing landing = {fraction - target.fraction, target.ring, target.bits};
  ensure(landing.drop >= 0 && landing.ring <= kFullRing && landing.wide_ring() < 128, "a product with ",
         fraction, " fraction bits cannot become ", target.ring, " bits with ", target.fraction);
  return landing;
}

Terms landed(Buffer words, const Target& target) {
  return {std::move(words), target.ring, target.fraction, target.bits > 0 ? Form::terms : Form::operand};
}

Opening opening_of(const Session& session, const Terms& x, const Format& format) {
  const auto [in, drop] = plan_rounding(session, x, format.fraction, narrow_ring(format));
  return {in, drop, narrow_ring(format)};
}

FactorStep factor_step(const Scaling& scaling) {
  const int bits = narrow_ring(scaling.format);
  const int squares_ring = scaling.squares_ring > 0 ? std::max(scaling.squares_ring, bits + 2) : 0;
  return {{.bits = bits}, std::max(scaling.factor_ring(), squares_ring), squares_ring};
}

ScaleStep scale_step(const Scaling& scaling) {
  return {.bits = narrow_ring(scaling.format),
          .width = 1,
          .ring = scaling.factor_ring(),
          .landing = landing_of(scaling.format.fraction + scaling.factor_fraction, scaling.target)};
}

ProductStep product_step(const Format& a, const Format& b, const Target& target) {
  const Landing landing = landing_of(a.fraction + b.fraction, target);
  return {{.bits = narrow_ring(a)},
          {.bits = narrow_ring(b)},
          std::max(landing.wide_ring(), narrow_ring(a) + narrow_ring(b) + 1),
          landing};
}

}  // namespace

Target target_for(const Format& result, Need need) {
  const bool widens = need.form == Form::terms && need.ring > narrow_ring(result);
  return {result.fraction, need.ring, widens ? narrow_ring(result) : 0};
}

int Scaling::factor_ring() const {
  return std::max(landing_of(format.fraction + factor_fraction, target).wide_ring(), narrow_ring(format) + 1);
}

Scalable open_for_scaling(Session& session, const Terms& x, const Scaling& scaling) {
  FactorStep step = factor_step(scaling);
  step.opening = opening_of(session, x, scaling.format);
  const Buffer words = run_step(session, step, x.size(), {x.words});
  const auto plane = [&](std::size_t index) {
    return step.squares_ring > 0 ? words.slice(index * x.size(), x.size()) : Buffer{};
  };
  const Terms low = {plane(3), step.squares_ring, 2 * scaling.format.fraction};
  return {words, x.size(), {low, plane(4)}};
}

Cost open_for_scaling_cost(const Scaling& scaling) {
  return cost_of(factor_step(scaling));
}

Terms scale(Session& session, const Scalable& x, const RowFactors& factors, const Scaling& scaling) {
  const std::size_t rows = factors.size();
  ensure(x.size % rows == 0 && factors.ring >= scaling.factor_ring() &&
             factors.fraction == scaling.factor_fraction,
         "rows do not match their factors");
  ScaleStep step = scale_step(scaling);
  step.masked = x.words.data();
  step.terms = {x.words.data() + x.size, x.size};
  step.factor_operands = {factors.words.data(), rows};
  step.factors = {factors.words.data() + 2 * rows, rows};
  step.width = static_cast<std::uint32_t>(x.size / rows);
  return landed(run_step(session, step, x.size, {x.words, factors.words}), scaling.target);
}

Cost scale_cost(const Scaling& scaling) {
  return cost_of(scale_step(scaling));
}

Terms product(Session& session, const Factor& a, const Factor& b, const Target& target) {
  ensure(a.terms.size() == b.terms.size(), "factors of different sizes were multiplied");
  ProductStep step = product_step(a.format, b.format, target);
  step.left = opening_of(session, a.terms, a.format);
  step.right = opening_of(session, b.terms, b.format);
  return landed(run_step(session, step, a.terms.size(), {a.terms.words, b.terms.words}), target);
}

Cost product_cost(const Format& a, const Format& b, const Target& target) {
  return cost_of(product_step(a, b, target));
}

}  // namespace tercet::masked
