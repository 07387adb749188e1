#include "protocols/clear/clear_engine.h"

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "core/cpu_gemm.h"
#include "core/error.h"
#include "core/fixed_point.h"
#include "core/portable.h"
#include "protocols/numerics.h"

namespace tercet {
namespace {

template <class Number>
constexpr bool kFixed = std::is_integral_v<Number>;

/// Ids, and whether each token is present.
using Indices = std::vector<int>;

constexpr std::size_t kElementsPerPiece = 1 << 14;

}  // namespace

/// Numbers times 2^fraction. Floats have a fraction of 0.
template <class Number>
struct CleartextEngine<Number>::Tensor {
  std::vector<Number> numbers;
  int fraction = 0;

  [[nodiscard]] double real(std::size_t i) const {
    if constexpr (kFixed<Number>) return from_fixed(numbers[i], fraction);
    return numbers[i];
  }

  void set(std::size_t i, double value) {
    numbers[i] = kFixed<Number> ? static_cast<Number>(to_fixed(value, fraction)) : static_cast<Number>(value);
  }

  /// A `rows` by `columns` matrix whose entry (i, j) is at first + i·row_stride + j·column_stride here.
  [[nodiscard]] Tensor part(std::size_t first, std::size_t rows, std::size_t row_stride, std::size_t columns,
                            std::size_t column_stride = 1) const {
    Tensor out = {std::vector<Number>(rows * columns), fraction};
    for (std::size_t i = 0; i < rows; ++i) {
      for (std::size_t j = 0; j < columns; ++j) {
        out.numbers[i * columns + j] = numbers[first + i * row_stride + j * column_stride];
      }
    }
    return out;
  }

  /// Adds `other`, which has the same fraction, repeating it as often as needed.
  void add(const Tensor& other) {
    ensure(other.fraction == fraction, "tensors of different fractions were added");
    for (std::size_t first = 0; first < numbers.size(); first += other.numbers.size()) {
      for (std::size_t j = 0; j < other.numbers.size(); ++j) numbers[first + j] += other.numbers[j];
    }
  }
};

template <class Number>
auto CleartextEngine<Number>::weight(const std::string& name) const -> Tensor {
  const std::vector<float>& values = weights_.at(name).values;
  Tensor tensor = {std::vector<Number>(values.size()), kFixed<Number> ? plan_.weight(name).fraction : 0};
  for (std::size_t i = 0; i < values.size(); ++i) tensor.set(i, values[i]);
  return tensor;
}

template <class Number>
auto CleartextEngine<Number>::zeros(std::size_t size, const std::string& name) const -> Tensor {
  return {std::vector<Number>(size), kFixed<Number> ? plan_.tensor(name).fraction : 0};
}

template <class Number>
auto CleartextEngine<Number>::in_format(Tensor x, const std::string& name) const -> Tensor {
  if constexpr (kFixed<Number>) {
    const Format& format = plan_.tensor(name);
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
Value CleartextEngine<Number>::result(const Shape& shape, Tensor x, const std::string& name) const {
  return Value::of(shape, in_format(std::move(x), name));
}

template <class Number>
auto CleartextEngine<Number>::multiply(const Tensor& left, const Tensor& right, std::size_t depth) const
    -> Tensor {
  using Element = std::conditional_t<kFixed<Number>, Word, float>;
  using Gemm = CpuGemm<Element, Element>;
  const MatrixShape shape = {1, right.numbers.size() / depth, depth};
  const std::size_t rows = left.numbers.size() / depth;
  std::vector<Element> packed(Gemm::packed_elements(shape));
  Gemm::pack(threads_, reinterpret_cast<const Element*>(right.numbers.data()), shape, packed.data());
  Tensor out = {std::vector<Number>(rows * shape.rows), left.fraction + right.fraction};
  Gemm::multiply(threads_, reinterpret_cast<const Element*>(left.numbers.data()), rows, packed.data(), shape,
                 reinterpret_cast<Element*>(out.numbers.data()));
  return out;
}

template <class Number>
Inputs CleartextEngine<Number>::input(const TokenBatch& batch) const {
  const Shape shape = {static_cast<std::size_t>(batch.records), static_cast<std::size_t>(batch.tokens), 1};
  Indices present(shape.size());
  for (int record = 0; record < batch.records; ++record) {
    std::fill_n(present.begin() + record * batch.tokens, batch.lengths[record], 1);
  }
  return {Value::of(shape, batch.ids), Value::of(shape, batch.type_ids), Value::of(shape, present)};
}

template <class Number>
std::vector<float> CleartextEngine<Number>::output(const Value& finished) const {
  const auto& x = finished.as<Tensor>();
  std::vector<float> values(x.numbers.size());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(x.real(i));
  return values;
}

template <class Number>
Value CleartextEngine<Number>::gather_rows(const Shape& shape, const Indices& rows,
                                           const std::string& name) const {
  const Weight& table = weights_.at(name + ".weight");
  Tensor out = zeros(rows.size() * table.columns, name);
  for (std::size_t i = 0; i < out.numbers.size(); ++i) {
    out.set(i, table.values.at(rows[i / table.columns] * table.columns + i % table.columns));
  }
  return result(shape.with_width(table.columns), std::move(out), name);
}

template <class Number>
Value CleartextEngine<Number>::embed(const Value& ids, const std::string& name) {
  return gather_rows(ids.shape(), ids.as<Indices>(), name);
}

template <class Number>
Value CleartextEngine<Number>::positions(const Value& ids, const std::string& name) {
  Indices rows(ids.shape().rows());
  for (std::size_t i = 0; i < rows.size(); ++i) rows[i] = static_cast<int>(i % ids.shape().tokens);
  return gather_rows(ids.shape(), rows, name);
}

template <class Number>
Value CleartextEngine<Number>::linear(const Value& x, const std::string& name) {
  const Tensor bias = weight(name + ".bias");
  Tensor y = multiply(x.as<Tensor>(), weight(name + ".weight"), x.shape().width);
  y.add(bias);
  return result(x.shape().with_width(bias.numbers.size()), std::move(y), name);
}

template <class Number>
Value CleartextEngine<Number>::scale(const Value& x, const std::string& name) {
  const std::size_t width = x.shape().width;
  const Tensor gain = weight(name + ".gain");
  Tensor y = x.as<Tensor>();
  const Tensor means = weights_.contains(name + ".centre") ? multiply(y, weight(name + ".centre"), width)
                                                           : Tensor{std::vector<Number>(x.shape().rows())};
  for (std::size_t i = 0; i < y.numbers.size(); ++i) {
    y.numbers[i] = y.numbers[i] * gain.numbers[i % width] - means.numbers[i / width];
  }
  y.fraction += gain.fraction;
  y.add(weight(name + ".bias"));
  return result(x.shape(), std::move(y), name);
}

template <class Number>
Value CleartextEngine<Number>::add(const Value& a, const Value& b, const std::string& name) {
  Tensor sum = in_format(a.as<Tensor>(), name);
  sum.add(in_format(b.as<Tensor>(), name));
  return result(a.shape(), std::move(sum), name);
}

template <class Number>
Value CleartextEngine<Number>::norm(const Value& x, const NormOptions& options, const std::string& name) {
  const std::size_t width = x.shape().width;
  const Tensor rows = in_format(x.as<Tensor>(), name + ".input");
  double floor = static_cast<double>(width) * options.epsilon;
  if constexpr (kFixed<Number>) {
    const Format& format = plan_.tensor(name + ".squares");
    floor = std::ldexp(norm_floor(format, width, options.epsilon), -format.fraction);
  }
  Tensor squares = zeros(x.shape().rows(), name + ".squares");
  Tensor y = zeros(x.shape().size(), name);
  for (std::size_t row = 0; row < x.shape().rows(); ++row) {
    double sum = floor;
    for (std::size_t i = row * width; i < (row + 1) * width; ++i) sum += rows.real(i) * rows.real(i);
    squares.set(row, sum);
    const double factor = sum > 0 ? options.length / std::sqrt(sum) : 0;
    for (std::size_t i = row * width; i < (row + 1) * width; ++i) y.set(i, rows.real(i) * factor);
  }
  static_cast<void>(in_format(std::move(squares), name + ".squares"));
  return result(x.shape(), std::move(y), name);
}

template <class Number>
Value CleartextEngine<Number>::activate(const Value& x, Activation activation, const std::string& name) {
  Tensor y = in_format(x.as<Tensor>(), name + ".input");
  threads_.for_each(y.numbers.size(), kElementsPerPiece, [&](std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i) y.set(i, evaluate(activation, y.real(i)));
  });
  return result(x.shape(), std::move(y), name);
}

template <class Number>
Value CleartextEngine<Number>::attention(const Value& q, const Value& k, const Value& v,
                                         const AttentionOptions& options, const std::string& name) {
  const Tensor query = in_format(q.as<Tensor>(), name + ".query");
  const Tensor key = in_format(k.as<Tensor>(), name + ".key");
  const Tensor value = in_format(v.as<Tensor>(), name + ".value");
  const std::size_t queries = q.shape().tokens;
  const std::size_t keys = k.shape().tokens;
  const std::size_t width = q.shape().width;
  const std::size_t head_width = width / options.heads;
  Tensor context = zeros(q.shape().size(), name);

  const auto attend = [&](std::size_t record, std::size_t column) {
    const std::size_t first_query = record * queries * width + column;
    const std::size_t first_key = record * keys * width + column;
    const int* present = &options.present.as<Indices>()[record * keys];
    const Tensor scores = in_format(multiply(query.part(first_query, queries, width, head_width),
                                             key.part(first_key, keys, width, head_width), head_width),
                                    name + ".scores");
    Tensor weights = zeros(queries * keys, name + ".weights");
    std::vector<double> sums(queries);
    for (std::size_t row = 0; row < queries; ++row) {
      double max = -HUGE_VAL;
      for (std::size_t j = 0; j < keys; ++j)
        max = present[j] != 0 ? std::max(max, scores.real(row * keys + j)) : max;
      for (std::size_t j = 0; j < keys; ++j) {
        if (present[j] != 0) weights.set(row * keys + j, std::exp2(scores.real(row * keys + j) - max));
        sums[row] += weights.real(row * keys + j);
      }
    }
    const Tensor totals = multiply(weights, value.part(first_key, head_width, 1, keys, width), keys);
    for (std::size_t i = 0; i < totals.numbers.size(); ++i) {
      context.set(first_query + i / head_width * width + i % head_width,
                  totals.real(i) / sums[i / head_width]);
    }
  };
  threads_.for_each(q.shape().records * options.heads, 1, [&](std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i) attend(i / options.heads, i % options.heads * head_width);
  });
  return result(q.shape(), std::move(context), name);
}

template <class Number>
Value CleartextEngine<Number>::first_token(const Value& x) {
  const Shape& shape = x.shape();
  return Value::of(shape.pooled(),
                   x.as<Tensor>().part(0, shape.records, shape.tokens * shape.width, shape.width));
}

template <class Number>
Value CleartextEngine<Number>::mean(const Value& x, const Value& present, const std::string& name) {
  const auto [records, tokens, width] = x.shape();
  const auto& rows = x.as<Tensor>();
  const auto& counted = present.as<Indices>();
  Tensor means = zeros(records * width, name);
  for (std::size_t i = 0; i < means.numbers.size(); ++i) {
    double sum = 0;
    int count = 0;
    for (std::size_t row = i / width * tokens; row < (i / width + 1) * tokens; ++row) {
      sum += counted[row] * rows.real(row * width + i % width);
      count += counted[row];
    }
    means.set(i, sum / count);
  }
  return result(x.shape().pooled(), std::move(means), name);
}

template <class Number>
Value CleartextEngine<Number>::clear_padding(const Value& x, const Value& present, const std::string& name) {
  Tensor y = in_format(x.as<Tensor>(), name);
  const auto& kept = present.as<Indices>();
  for (std::size_t i = 0; i < y.numbers.size(); ++i) {
    if (kept[i / x.shape().width] == 0) y.numbers[i] = 0;
  }
  return Value::of(x.shape(), std::move(y));
}

template <class Number>
Value CleartextEngine<Number>::finish(const Value& x, const std::string& name) {
  return result(x.shape(), x.as<Tensor>(), name);
}

template class CleartextEngine<float>;
template class CleartextEngine<std::int64_t>;

}  // namespace tercet
