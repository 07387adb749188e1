#pragma once

#include "protocols/exact/scheme.h"

namespace tercet::exact {

/// Replicated shares modulo powers of two: `replicated`, or with a verifier `aby3`. docs/protocols.md has the
/// protocols.
class Replicated final : public Scheme {
 public:
  Replicated(std::shared_ptr<Session> session, Programs& programs, std::unique_ptr<Verifier> verifier);

  Number compose(const Bits& bits, std::span<const std::int64_t> weights, int ring) override;
  void together(const Strands& strands) override { session_->together(strands); }

  Scheme& ring() override { return *this; }
  Number input(const std::array<Indices, 2>& components) override;
  void agree(std::string_view story) override;
  void settle() override;
  void verify() override;
  ResultShare deliver(const Number& x, int bits, int fraction) override;

  [[nodiscard]] Cost product_cost(std::size_t count, int ring) const override;
  [[nodiscard]] Cost compose_cost(std::size_t count, std::span<const std::int64_t> weights,
                                  int ring) const override;

 private:
  [[nodiscard]] Adder adder(const Plan& plan) const override;
  Bits summands(const Number& x, const Plan& plan) override;
  Number shifted(const Number& x, const Plan& plan) override;
  Number sum_products(const Number& x, const Number& y, const DotLayout& layout, int ring) override;
  Number matrix_product(const Number& x, const Number& w, const ProductShape& shape, int ring) override;

  Number reshare(const Buffer& terms, int ring);

  std::shared_ptr<Session> session_;
  std::unique_ptr<Verifier> verifier_;
  int turn_ = 0;
};

}  // namespace tercet::exact
