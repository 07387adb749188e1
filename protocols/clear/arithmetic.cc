#include "protocols/clear/arithmetic.h"

#include <algorithm>

#include "core/cpu_gemm.h"
#include "core/portable.h"

namespace tercet {
namespace {

/// Products of integers wrap, as they do on shares.
template <class Number>
using Element = std::conditional_t<kFixed<Number>, Word, float>;

template <class Number>
using Gemm = CpuGemm<Element<Number>, Element<Number>>;

template <class Number>
const Element<Number>* elements(const ClearTensor<Number>& x) {
  return reinterpret_cast<const Element<Number>*>(x.numbers.data());
}

template <class Number>
Element<Number>* elements(ClearTensor<Number>& x) {
  return reinterpret_cast<Element<Number>*>(x.numbers.data());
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
ClearMatrix<Number> ClearArithmetic<Number>::pack(const Tensor& matrix, std::size_t depth) const {
  const MatrixShape shape = {1, matrix.numbers.size() / depth, depth};
  Tensor packed = {std::vector<Number>(Gemm<Number>::packed_elements(shape)), matrix.fraction};
  Gemm<Number>::pack(threads, elements(matrix), shape, elements(packed));
  return {std::move(packed), shape.rows, depth};
}

template <class Number>
auto ClearArithmetic<Number>::multiply(const Tensor& left, const ClearMatrix<Number>& right) const -> Tensor {
  const std::size_t rows = left.numbers.size() / right.depth;
  Tensor out = {std::vector<Number>(rows * right.rows), left.fraction + right.packed.fraction};
  Gemm<Number>::multiply(threads, elements(left), rows, elements(right.packed), {1, right.rows, right.depth},
                         elements(out));
  return out;
}

template struct ClearArithmetic<float>;
template struct ClearArithmetic<std::int64_t>;

}  // namespace tercet
