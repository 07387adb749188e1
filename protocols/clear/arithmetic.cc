#include "protocols/clear/arithmetic.h"

#include <algorithm>
#include <new>

#include "core/cpu_gemm.h"
#include "core/portable.h"
#include "protocols/clear/float_rows.h"

namespace tercet {
namespace {

/// Products of integers wrap, as they do on shares.
template <class Number>
using Element = std::conditional_t<kFixed<Number>, Word, float>;

template <class Number>
using Gemm = CpuGemm<Element<Number>, Element<Number>>;

/// With this many rows on the left, a product takes less time than packing its right side would.
constexpr std::size_t kFewRows = 8;

template <class Number>
const Element<Number>* elements(const Number* numbers) {
  return reinterpret_cast<const Element<Number>*>(numbers);
}

template <class Number>
Element<Number>* elements(Number* numbers) {
  return reinterpret_cast<Element<Number>*>(numbers);
}

/// How many bits of each number a packed matrix must keep.
template <class Number>
int bits_to_keep(std::span<const Number> numbers) {
  if constexpr (!kFixed<Number>) {
    if (float_rows::are_bfloat16(numbers)) return 16;
  }
  return Gemm<Number>::kElementBits;
}

}  // namespace

template <class Number>
auto ClearArithmetic<Number>::zeros(std::size_t size, const std::string& name) const -> Tensor {
  return {std::vector<Number>(size), kFixed<Number> ? plan.tensor(name).fraction : 0};
}

template <class Number>
auto ClearArithmetic<Number>::in_format(Tensor x, const std::string& name) const -> Tensor {
  if constexpr (kFixed<Number>) {
    const Format& format = plan.tensor(name);
    const int drop = x.fraction - format.fraction;
    const Number limit = Number{1} << std::max(0, format.bits - 1 + std::min(drop, 0));
    for (Number& number : x.numbers) {
      if (drop > 0) number = (number + (Number{1} << (drop - 1))) >> drop;
      if (number >= limit || number <= -limit) {
        fail(ErrorKind::internal, "range exceeded: ", name, " does not fit the plan's ", format.bits,
             " bits");
      }
      if (drop < 0) number <<= -drop;
    }
    x.fraction = format.fraction;
  }
  return x;
}

template <class Number>
ClearMatrix<Number> ClearArithmetic<Number>::pack(std::span<const Number> matrix, int fraction,
                                                  std::size_t depth) const {
  const MatrixShape shape = {1, matrix.size() / depth, depth};
  const int kept_bits = bits_to_keep(matrix);
  constexpr std::align_val_t kLine{64};
  std::shared_ptr<Number> packed(
      static_cast<Number*>(operator new(Gemm<Number>::packed_elements(shape, kept_bits) * sizeof(Number),
                                        kLine)),
      [](Number* block) { operator delete(block, kLine); });
  Gemm<Number>::pack(threads, elements(matrix.data()), shape, elements(packed.get()), {}, kept_bits);
  return {std::move(packed), fraction, shape.rows, depth, kept_bits};
}

template <class Number>
auto ClearArithmetic<Number>::multiply(const Tensor& left, const ClearMatrix<Number>& right) const -> Tensor {
  const std::size_t rows = left.numbers.size() / right.depth;
  std::vector<Number> scaled(right.column_factors.empty() ? 0 : left.numbers.size());
  for (std::size_t first = 0; first < scaled.size(); first += right.depth) {
    for (std::size_t j = 0; j < right.depth; ++j)
      scaled[first + j] = left.numbers[first + j] * right.column_factors[j];
  }
  Tensor out = {std::vector<Number>(rows * right.rows), left.fraction + right.fraction};
  Gemm<Number>::multiply(threads, elements((scaled.empty() ? left.numbers : scaled).data()), rows,
                         elements(right.packed.get()), {1, right.rows, right.depth},
                         elements(out.numbers.data()), best_instruction_set(), {}, Gemm<Number>::kElementBits,
                         right.kept_bits);
  return out;
}

template <class Number>
auto ClearArithmetic<Number>::dot_with_rows(const Tensor& left, const Tensor& right,
                                            const ClearRows& rows) const -> Tensor {
  if constexpr (!kFixed<Number>) {
    if (left.numbers.size() <= kFewRows * rows.width)
      return {float_rows::dot_with(left.numbers, right.numbers, rows)};
  }
  return multiply(left, pack(right.part(rows.first, rows.count, rows.stride, rows.width).numbers,
                             right.fraction, rows.width));
}

template <class Number>
auto ClearArithmetic<Number>::sum_of_rows(const Tensor& left, const Tensor& right,
                                          const ClearRows& rows) const -> Tensor {
  if constexpr (!kFixed<Number>) {
    if (left.numbers.size() <= kFewRows * rows.count)
      return {float_rows::sum_of(left.numbers, right.numbers, rows)};
  }
  return multiply(left, pack(right.part(rows.first, rows.width, 1, rows.count, rows.stride).numbers,
                             right.fraction, rows.count));
}

template struct ClearArithmetic<float>;
template struct ClearArithmetic<std::int64_t>;

}  // namespace tercet
