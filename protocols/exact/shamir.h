#pragma once

#include "protocols/exact/replicated.h"

namespace tercet::exact {

/// `bgw`: Shamir shares of degree 1 modulo 2^61 − 1, where party i has the point i + 1. docs/protocols.md
/// has the protocols.
class Shamir final : public Scheme {
 public:
  Shamir(const std::shared_ptr<Session>& session, Programs& programs);

  Number compose(const Bits& bits, std::span<const std::int64_t> weights, int ring) override;
  void together(const Strands& strands) override { session_.together(strands); }

  Scheme& ring() override { return ring_; }
  Number input(const std::array<Indices, 2>& components) override { return ring_.input(components); }
  ResultShare deliver(const Number& x, int bits, int fraction) override {
    return ring_.deliver(x, bits, fraction);
  }

  [[nodiscard]] Cost product_cost(std::size_t count, int ring) const override;
  [[nodiscard]] Cost compose_cost(std::size_t count, std::span<const std::int64_t> weights,
                                  int ring) const override;

 private:
  [[nodiscard]] Adder adder(const Plan& plan) const override;
  Bits summands(const Number& x, const Plan& plan) override;
  Number shifted(const Number& x, const Plan& plan) override;
  Number sum_products(const Number& x, const Number& y, const DotLayout& layout, int ring) override;
  Number matrix_product(const Number& x, const Number& w, const ProductShape& shape, int ring) override;

  [[nodiscard]] Parts summand(const Number& x) const;
  Number share_terms(const Parts& terms, Word factor);

  Replicated ring_;  // Keeps the link.
  Session& session_;
  int turn_ = 0;
};

/// A party's Shamir share, from its replicated components in the field.
Parts to_shamir(Device& device, int party, const Parts& components);

}  // namespace tercet::exact
