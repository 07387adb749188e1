#include "protocols/clear/clear_engine.h"

#include <algorithm>
#include <cmath>

#include "protocols/clear/float_rows.h"
#include "protocols/clear/rotation.h"
#include "protocols/clear/row_functions.h"
#include "protocols/numerics.h"

namespace tercet {
namespace {

/// Ids, and whether each token is present.
using Indices = std::vector<int>;

constexpr std::size_t kElementsPerPiece = 1 << 14;

/// The cosine and sine of each angle at `position`, in turn.
template <class Number>
std::vector<Number> cosines_and_sines(const Rotation& rotation, std::size_t position, int fraction) {
  if constexpr (kFixed<Number>) {
    return rotation_factors(rotation, position, fraction);
  } else {
    std::vector<Number> factors;
    for (const double frequency : rotation.frequencies) {
      const double angle = frequency * static_cast<double>(position);
      factors.insert(factors.end(),
                     {static_cast<Number>(std::cos(angle)), static_cast<Number>(std::sin(angle))});
    }
    return factors;
  }
}

}  // namespace

template <class Number>
Value CleartextEngine<Number>::result(const Shape& shape, Tensor x, const std::string& name) const {
  return Value::of(shape, arithmetic_.in_format(std::move(x), name));
}

template <class Number>
Inputs CleartextEngine<Number>::input(const TokenBatch& batch) const {
  const Shape shape = {static_cast<std::size_t>(batch.records), static_cast<std::size_t>(batch.tokens), 1};
  Indices present(shape.size());
  for (int record = 0; record < batch.records; ++record) {
    std::fill_n(present.begin() + record * batch.tokens, batch.lengths[record], 1);
  }
  return {Value::of(shape, batch.ids), Value::of(shape, batch.type_ids), Value::of(shape, present),
          static_cast<std::size_t>(batch.pooled_from)};
}

template <class Number>
Value CleartextEngine<Number>::input(std::span<const std::int32_t> ids) const {
  return Value::of({1, ids.size(), 1}, Indices(ids.begin(), ids.end()));
}

template <class Number>
Value CleartextEngine<Number>::input(const Shape& shape, std::span<const float> numbers) const {
  ensure(!kFixed<Number>, "a tensor from outside has no format in the plan");
  return Value::of(shape, Tensor{{numbers.begin(), numbers.end()}});
}

template <class Number>
std::vector<float> CleartextEngine<Number>::output(const Value& x) const {
  const auto& tensor = x.as<Tensor>();
  std::vector<float> values(tensor.numbers.size());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(tensor.real(i));
  return values;
}

template <class Number>
std::unique_ptr<SequenceCache> CleartextEngine<Number>::new_cache() const {
  return std::make_unique<ClearCache<Number>>();
}

template <class Number>
Value CleartextEngine<Number>::gather_rows(const Shape& shape, const Indices& rows,
                                           const std::string& name) const {
  const Weight& table = weights_.table(name + ".weight");
  Tensor out = arithmetic_.zeros(rows.size() * table.columns, name);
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
  const ClearMatrix<Number>& matrix = weights_.matrix(name + ".weight");
  Tensor y = arithmetic_.multiply(x.as<Tensor>(), matrix);
  if (weights_.contains(name + ".bias")) y.add(weights_.vector(name + ".bias"));
  return result(x.shape().with_width(matrix.rows), std::move(y), name);
}

template <class Number>
Value CleartextEngine<Number>::scale(const Value& x, const std::string& name) {
  const std::size_t width = x.shape().width;
  const Tensor& gain = weights_.vector(name + ".gain");
  Tensor y = x.as<Tensor>();
  const Tensor means = weights_.contains(name + ".centre")
                           ? arithmetic_.multiply(y, weights_.matrix(name + ".centre"))
                           : Tensor{std::vector<Number>(x.shape().rows())};
  for (std::size_t i = 0; i < y.numbers.size(); ++i) {
    y.numbers[i] = y.numbers[i] * gain.numbers[i % width] - means.numbers[i / width];
  }
  y.fraction += gain.fraction;
  y.add(weights_.vector(name + ".bias"));
  return result(x.shape(), std::move(y), name);
}

template <class Number>
Value CleartextEngine<Number>::add(const Value& a, const Value& b, const std::string& name) {
  Tensor sum = arithmetic_.in_format(a.as<Tensor>(), name);
  sum.add(arithmetic_.in_format(b.as<Tensor>(), name));
  return result(a.shape(), std::move(sum), name);
}

template <class Number>
Value CleartextEngine<Number>::norm(const Value& x, const NormOptions& options, const std::string& name) {
  return result(x.shape(),
                norm_rows(arithmetic_, x.as<Tensor>(), x.shape().width / options.parts, options, name), name);
}

template <class Number>
Value CleartextEngine<Number>::activate(const Value& x, Activation activation, const std::string& name) {
  Tensor y = arithmetic_.in_format(x.as<Tensor>(), name + ".input");
  arithmetic_.threads.for_each(y.numbers.size(), kElementsPerPiece, [&](std::size_t begin, std::size_t end) {
    if constexpr (!kFixed<Number>) {
      if (float_rows::activate(activation, std::span(y.numbers).subspan(begin, end - begin))) return;
    }
    for (std::size_t i = begin; i < end; ++i) y.set(i, evaluate(activation, y.real(i)));
  });
  return result(x.shape(), std::move(y), name);
}

template <class Number>
Value CleartextEngine<Number>::attention(const Value& q, const Value& k, const Value& v,
                                         const AttentionOptions& options, const std::string& name) {
  const Tensor query = arithmetic_.in_format(q.as<Tensor>(), name + ".query");
  const Tensor key = arithmetic_.in_format(k.as<Tensor>(), name + ".key");
  const Tensor value = arithmetic_.in_format(v.as<Tensor>(), name + ".value");
  const std::size_t queries = q.shape().tokens;
  const std::size_t keys = k.shape().tokens;
  const std::size_t width = q.shape().width;
  const std::size_t head_width = width / options.heads;
  Tensor context = arithmetic_.zeros(q.shape().size(), name);
  const std::size_t offsets = 2 * options.reach + 1;
  const Tensor* bias = options.reach > 0 ? &weights_.vector(name + ".bias") : nullptr;

  arithmetic_.threads.for_each(q.shape().records * options.heads, 1, [&](std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i) {
      const std::size_t record = i / options.heads;
      const std::size_t column = i % options.heads * head_width;
      const Tensor by_offset =
          bias != nullptr ? bias->part(i % options.heads * offsets, 1, 0, offsets) : Tensor();
      attend<Number>(arithmetic_, {query, key, value, context, by_offset.numbers},
                     {.queries = {record * queries * width + column, queries, width, head_width},
                      .keys = {record * keys * width + column, keys, width, head_width},
                      .present = std::span(options.present.as<Indices>()).subspan(record * keys, keys)},
                     name);
    }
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
Value CleartextEngine<Number>::mean(const Value& x, const Value& present, std::size_t first,
                                    const std::string& name) {
  const auto [records, tokens, width] = x.shape();
  const auto& rows = x.as<Tensor>();
  const auto& counted = present.as<Indices>();
  Tensor means = arithmetic_.zeros(records * width, name);
  for (std::size_t i = 0; i < means.numbers.size(); ++i) {
    const std::size_t start = i / width * tokens + first;
    double sum = rows.real(start * width + i % width);
    int count = 1;
    for (std::size_t row = start + 1; row < (i / width + 1) * tokens; ++row) {
      sum += counted[row] * rows.real(row * width + i % width);
      count += counted[row];
    }
    means.set(i, sum / count);
  }
  return result(x.shape().pooled(), std::move(means), name);
}

template <class Number>
Value CleartextEngine<Number>::clear_padding(const Value& x, const Value& present, const std::string& name) {
  Tensor y = arithmetic_.in_format(x.as<Tensor>(), name);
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

template <class Number>
Value CleartextEngine<Number>::multiply(const Value& a, const Value& b, const std::string& name) {
  const auto& left = a.as<Tensor>();
  Tensor y = arithmetic_.in_format(b.as<Tensor>(), name + ".factor");
  for (std::size_t i = 0; i < y.numbers.size(); ++i) y.numbers[i] *= left.numbers[i];
  y.fraction += left.fraction;
  return result(a.shape(), std::move(y), name);
}

template <class Number>
Value CleartextEngine<Number>::rotate(const Value& x, const Rotation& rotation,
                                      std::span<const Stretch> stretches, const std::string& name) {
  const auto& input = x.as<Tensor>();
  const std::size_t pairs = rotation.frequencies.size();
  Tensor y = arithmetic_.zeros(x.shape().size(), name);
  std::size_t head = 0;
  for (const Stretch& stretch : stretches) {
    for (std::size_t slot = stretch.first; slot < stretch.first + stretch.count; ++slot) {
      const auto factors = cosines_and_sines<Number>(rotation, slot, y.fraction - input.fraction);
      for (const std::size_t end = head + x.shape().width; head < end; head += 2 * pairs) {
        for (std::size_t pair = 0; pair < pairs; ++pair) {
          const auto [i, j] = pair_columns(rotation, pair);
          const Number cosine = factors[2 * pair];
          const Number sine = factors[2 * pair + 1];
          y.numbers[head + i] = input.numbers[head + i] * cosine - input.numbers[head + j] * sine;
          y.numbers[head + j] = input.numbers[head + i] * sine + input.numbers[head + j] * cosine;
        }
      }
    }
  }
  return result(x.shape(), std::move(y), name);
}

template <class Number>
Value CleartextEngine<Number>::causal_attention(const Value& q, const Value& k, const Value& v,
                                                const CausalOptions& options, const std::string& name) {
  const Tensor query = arithmetic_.in_format(q.as<Tensor>(), name + ".query");
  const std::size_t width = q.shape().width;
  const std::size_t key_width = k.shape().width;
  const std::size_t head_width = width / options.heads;
  const std::size_t group = options.heads / options.key_heads;
  Tensor context = arithmetic_.zeros(q.shape().size(), name);
  std::size_t row = 0;
  for (const Stretch& stretch : options.stretches) {
    auto& layer = dynamic_cast<ClearCache<Number>&>(*stretch.cache).layers[options.layer];
    ensure(layer.keys.numbers.size() >= stretch.first * key_width, "a step leaves a gap in its sequence");
    layer.keys.numbers.resize(stretch.first * key_width);
    layer.values.numbers.resize(stretch.first * key_width);
    const auto rows_of = [&](const Value& x) {
      return x.as<Tensor>().part(row * key_width, stretch.count, key_width, key_width);
    };
    layer.keys.append(arithmetic_.in_format(rows_of(k), name + ".key"));
    layer.values.append(arithmetic_.in_format(rows_of(v), name + ".value"));
    arithmetic_.threads.for_each(options.key_heads, 1, [&](std::size_t begin, std::size_t end) {
      for (std::size_t head = begin; head < end; ++head) {
        attend<Number>(
            arithmetic_, {query, layer.keys, layer.values, context},
            {.queries = {row * width + head * group * head_width, stretch.count, width, head_width},
             .keys = {head * head_width, stretch.first + stretch.count, key_width, head_width},
             .group = group,
             .causal = true},
            name);
      }
    });
    row += stretch.count;
  }
  return result(q.shape(), std::move(context), name);
}

template <class Number>
Value CleartextEngine<Number>::take_tokens(const Value& x, std::span<const std::size_t> tokens) {
  const std::size_t width = x.shape().width;
  Tensor taken;
  for (const std::size_t token : tokens) taken.append(x.as<Tensor>().part(token * width, 1, width, width));
  return Value::of({1, tokens.size(), width}, std::move(taken));
}

template class CleartextEngine<float>;
template class CleartextEngine<std::int64_t>;

}  // namespace tercet
