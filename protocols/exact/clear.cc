// The primitives on cleartext. Numbers are whole words, but their rings are counted as on shares.

#include <algorithm>

#include "core/error.h"
#include "protocols/exact/gates.h"
#include "protocols/exact/scheme.h"
#include "sharing/launch.h"

namespace tercet::exact {
namespace {

class Clear final : public Scheme {
 public:
  Clear(Device& device, Programs& programs) : Scheme(device, {}, programs, nullptr, nullptr) {}

  Number compose(const Bits& bits, std::span<const std::int64_t> weights, int ring) override {
    ensure(weights.size() == bits.planes(), "bits and their weights differ in number");
    const Buffer list = upload(device(), weights);
    const Parts out = Parts::allocate(device(), 1, bits.count);
    const PlaneReader planes = {bits.parts.source(), static_cast<std::uint32_t>(bits.count), bits.words()};
    launch(device(), WeighBits{{}, planes, weights.size(), {{list.data()}}, out.target()}, bits.count,
           2 * weights.size());
    return {out, ring};
  }

  void together(const Strands& strands) override {
    for (const auto& strand : strands) strand();
  }

  Scheme& ring() override { return *this; }

  Number input(const std::array<Indices, 2>& components) override {
    return {{{device().upload_words(components[0])}}};
  }

  ResultShare deliver(const Number& x, int bits, int fraction) override {
    return {bits, fraction, keep(x, bits)[0]};
  }

  [[nodiscard]] Cost product_cost(std::size_t /*count*/, int /*ring*/) const override { return {}; }
  [[nodiscard]] Cost compose_cost(std::size_t /*count*/, std::span<const std::int64_t> /*weights*/,
                                  int /*ring*/) const override {
    return {};
  }

 private:
  [[nodiscard]] Adder adder(const Plan& plan) const override {
    return {.planes = static_cast<std::size_t>(plan.width),
            .function = {"clear", [plan](Circuit&, const Wires& bits) { return from(bits, plan.drop); }}};
  }

  void check_range(const Number& x, const Plan& plan) {
    const auto fits = [&](Word word) { return word <= ones(plan.width); };
    ensure(plan.modular || std::ranges::all_of(device().download_words(x.parts.words[0]), fits),
           "range exceeded: a number does not fit the ", plan.width, " bits that the plan gives it");
  }

  Bits summands(const Number& x, const Plan& plan) override {
    check_range(x, plan);
    return into_planes(device(), x.parts, plan.width);
  }

  Number shifted(const Number& x, const Plan& plan) override {
    check_range(x, plan);
    const Parts out = Parts::allocate(device(), 1, x.size());
    launch(device(), Shift{.in = x.parts.source(), .out = out.target(), .drop = plan.drop}, x.size());
    return {out, plan.ring};
  }

  Number sum_products(const Number& x, const Number& y, const DotLayout& layout, int ring) override {
    return {{{dot_terms(x, y, layout)}}, ring};
  }

  Number matrix_product(const Number& x, const Number& w, const ProductShape& shape, int ring) override {
    return {{{multiply_words(x.parts.words[0], w.parts.words[0], shape, 64)}}, ring};
  }
};

}  // namespace

std::unique_ptr<Scheme> make_clear_scheme(Device& device, Programs& programs) {
  return std::make_unique<Clear>(device, programs);
}

}  // namespace tercet::exact
