#include "protocols/exact/verifier.h"

#include <algorithm>

#include "core/error.h"
#include "sharing/launch.h"

namespace tercet::exact {
namespace {

// A matrix product is checked on random subsets of its columns, each with random subsets of its rows. An
// error escapes one subset of columns with a chance of at most 1/2 + 1/16, and so all of them with under
// 2^−53.
constexpr std::size_t kColumnSubsets = 64;
constexpr std::size_t kRowSubsets = 3;

/// Each row is a subset.
PackedMatrix draw_subsets(Device& device, const Key& coin, std::uint64_t stream, MatrixShape shape,
                          int ring) {
  const Buffer picks = device.keystream(coin, stream, shape.rows * shape.depth);
  launch(device, Shift{{{picks.data()}}, {{picks.data()}}, 1}, picks.size());
  return device.pack(picks, shape, ring);
}

/// With so few rows, the subsets are simply the rows, for each subset of columns.
PackedMatrix single_rows(Device& device, std::size_t rows, int ring) {
  Indices picks(kColumnSubsets * rows * rows);
  for (std::size_t subset = 0; subset < kColumnSubsets * rows; ++subset)
    picks[subset * rows + subset % rows] = 1;
  return device.pack(device.upload_words(picks), {1, kColumnSubsets * rows, rows}, ring);
}

/// The sum of each subset of each row.
Parts sum_subsets(Device& device, const Parts& rows, const PackedMatrix& subsets) {
  Parts sums;
  for (int part = 0; part < 2; ++part) {
    sums.words.at(part) =
        device.multiply(rows.words.at(part), rows.size() / subsets.shape.depth, subsets, subsets.bits);
  }
  return sums;
}

/// From [batch, count, width] to [batch, width, subsets].
Parts sum_row_subsets(Device& device, const Parts& x, std::size_t width, const PackedMatrix& subsets) {
  const std::size_t count = subsets.shape.depth;
  return sum_subsets(
      device, gather(device, x, {{x.size() / (count * width), count * width}, {width, 1}, {count, width}}),
      subsets);
}

Claims project(Device& device, const Parts& x, const Parts& w, const Number& z, const ProductShape& shape,
               const Key& coin, std::uint64_t stream) {
  const auto [batch, rows, columns, depth] = shape;
  const std::size_t each = std::min(rows, kRowSubsets);
  const std::size_t trials = kColumnSubsets * each;
  const PackedMatrix of_columns = draw_subsets(device, coin, stream, {1, kColumnSubsets, columns}, z.ring);
  const PackedMatrix of_rows = rows == each
                                   ? single_rows(device, rows, z.ring)
                                   : draw_subsets(device, coin, stream + 1, {1, trials, rows}, z.ring);
  const Parts xs = sum_row_subsets(device, x, depth, of_rows);
  const Parts ws = sum_row_subsets(device, w, depth, of_columns);
  const Parts zs = sum_row_subsets(device, sum_subsets(device, z.parts, of_columns), kColumnSubsets, of_rows);
  return {gather(device, xs, {{depth, trials}, {batch, depth * trials}, {trials, 1}}),
          gather(device, ws,
                 {{depth, kColumnSubsets}, {batch, depth * kColumnSubsets}, {kColumnSubsets, 1}, {each, 0}}),
          gather(device, zs, {{batch, kColumnSubsets * trials}, {kColumnSubsets, trials + each}, {each, 1}}),
          {.sums = batch * trials, .terms = depth, .term_stride = batch * trials},
          z.ring};
}

std::size_t terms_of(std::span<const PendingClaims> pending) {
  std::size_t terms = 0;
  for (const PendingClaims& each : pending) terms += each.terms;
  return terms;
}

void prove_all(Session& session, std::span<const PendingClaims> pending,
               void (*prove)(Session&, std::span<const PendingClaims>)) {
  while (!pending.empty()) {
    std::size_t count = 0;
    for (std::size_t terms = 0; count < pending.size() && terms < Verifier::kTermsPerProof; ++count)
      terms += pending[count].terms;
    prove(session, pending.first(count));
    pending = pending.subspan(count);
  }
}

}  // namespace

std::size_t proof_terms(const ProductShape& shape) {
  return shape.batch * kColumnSubsets * std::min(shape.rows, kRowSubsets) * shape.depth;
}

void Verifier::claim_products(Claims claims) {
  const std::size_t terms = claims.layout.terms * claims.layout.sums;
  integers_.push_back({terms, [claims = std::move(claims)](const Key&, std::uint64_t) { return claims; }});
}

void Verifier::claim_matrix_product(const Parts& x, const Parts& w, const Number& z,
                                    const ProductShape& shape) {
  integers_.push_back({proof_terms(shape), [=, this](const Key& coin, std::uint64_t stream) {
                         return project(session_.device(), x, w, z, shape, coin, stream);
                       }});
}

bool Verifier::is_full() const {
  return std::max(terms_of(integers_), terms_of(bits_)) >= kTermsPerProof;
}

void Verifier::check() {
  ensure(!session_.in_strand(), "products were checked while others were under way");
  session_.together({[&] { prove_all(session_, integers_, prove_integers); },
                     [&] { prove_all(session_, bits_, prove_bits); }});
  integers_.clear();
  bits_.clear();
}

}  // namespace tercet::exact
