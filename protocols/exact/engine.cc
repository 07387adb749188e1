#include "protocols/exact/engine.h"

#include <algorithm>

#include "core/error.h"
#include "protocols/bias_indices.h"
#include "protocols/clear/rotation.h"
#include "protocols/exact/maths/attention.h"
#include "protocols/exact/maths/functions.h"
#include "protocols/exact/maths/inputs.h"
#include "protocols/exact/maths/norm.h"
#include "protocols/numerics.h"
#include "protocols/pooled_tokens.h"

namespace tercet::exact {
namespace {

/// An encoder attends to as many records at once as have about this many scores.
constexpr std::size_t kScoresAtOnce = std::size_t{1} << 22;

bool is_squares(const std::string& name) {
  return name.ends_with("squares");
}

/// A rotation multiplies by public numbers, so it must widen whatever it is not given in its own ring.
int product_ring(const NumberPlan& plan, const std::string& name) {
  return ring_of(plan.tensor(plan.tensors.contains(name + ".rotated") ? name + ".rotated" : name));
}

std::array<Fixed, 3> contents(const Value& q, const Value& k, const Value& v) {
  return {ExactEngine::content(q), ExactEngine::content(k), ExactEngine::content(v)};
}

}  // namespace

void SharedWeights::add(Device& device, const std::string& name, Entry entry, WeightUse use) {
  if (use == WeightUse::table)
    entry.values.parts =
        gather(device, entry.values.parts, {{entry.columns, 1}, {entry.rows, entry.columns}});
  entries[name] = std::move(entry);
}

ExactEngine::ExactEngine(Scheme& scheme, const SharedWeights& weights, const NumberPlan& plan)
    : scheme_(scheme), weights_(weights), plan_(plan) {
  for (const auto& [name, format] : plan.tensors) {
    if (!is_squares(name)) operand_ring_ = std::max(operand_ring_, ring_of(format));
  }
}

Value ExactEngine::wrap(const Shape& shape, Fixed x) {
  ensure(x.size() == shape.size() && x.number.ring > x.format.bits,
         "a share does not have the shape or the ring that the number plan gives it");
  return Value::of(shape, std::move(x));
}

Value ExactEngine::result(const Shape& shape, Number number, const Format& format) {
  scheme_.settle();
  return wrap(shape, {std::move(number), format});
}

Inputs ExactEngine::input(const Number& words, std::size_t records, std::size_t tokens) {
  const Shape shape = {records, tokens, 1};
  return {Value::of(shape, words.slice(0, shape.size())),
          Value::of(shape, words.slice(shape.size(), shape.size())),
          Value::of(shape, padding_after(scheme_, words.slice(2 * shape.size(), records), tokens))};
}

Value ExactEngine::ids(const Number& words) {
  return Value::of({1, words.size(), 1}, words);
}

Value ExactEngine::all_present(const Shape& shape) {
  return Value::of(shape, scheme_.known_bits(Indices(shape.size()), 1));
}

ResultShare ExactEngine::deliver(const Value& finished) {
  const Format& format = content(finished).format;
  return scheme_.deliver(to_ring(scheme_, content(finished), format.bits), format.bits, format.fraction);
}

Value ExactEngine::embed(const Value& ids, const std::string& name) {
  const Format& format = plan_.tensor(name);
  Number rows;
  if (const auto known = weights_.known.find(name + ".weight"); known != weights_.known.end()) {
    rows = look_up_rows(scheme_, ids.as<Number>(), known->second, ring_of(format));
  } else {
    const SharedWeights::Entry& table = weights_.entries.at(name + ".weight");
    rows = look_up_rows(scheme_, ids.as<Number>(), table.values, table.rows, ring_of(format));
  }
  return result(ids.shape().with_width(rows.size() / ids.shape().rows()), rows, format);
}

Value ExactEngine::positions(const Value& ids, const std::string& name) {
  const Shape shape = ids.shape().with_width(weights_.entries.at(name + ".weight").columns);
  return result(
      shape, scheme_.gather(weight(name + ".weight"), {{shape.records, 0}, {shape.tokens * shape.width, 1}}),
      plan_.tensor(name));
}

/// Each row times the weight, element by element.
Number ExactEngine::times_weight(const Number& rows, const std::string& name, int ring) {
  const std::size_t width = weight(name).size();
  if (weights_.numbers.contains(name)) return scheme_.times(rows, weights_.numbers.at(name), each_row(width));
  return scheme_.product(rows, scheme_.gather(weight(name), {{rows.size() / width, 0}, {width, 1}}), ring);
}

/// Each row's dot product with each of the weight's.
Number ExactEngine::dots_with_weight(const Number& rows, const std::string& name, int ring) {
  if (weights_.known.contains(name)) return scheme_.multiply(rows, weights_.known.at(name), ring);
  const auto& [matrix, outputs, depth] = weights_.entries.at(name);
  if (weights_.numbers.contains(name))
    return scheme_.sums(times_weight(rows, name, ring), Runs(rows.size() / depth, depth));
  return scheme_.multiply(rows, matrix, {1, rows.size() / depth, outputs, depth}, ring);
}

Value ExactEngine::linear(const Value& x, const std::string& name) {
  const int ring = product_ring(plan_, name);
  Number y = dots_with_weight(widen(scheme_, content(x), ring), name + ".weight", ring);
  const std::size_t outputs = y.size() / x.shape().rows();
  if (weights_.entries.contains(name + ".bias"))
    y = scheme_.add(y, weight(name + ".bias"), each_row(outputs));
  return result(x.shape().with_width(outputs), std::move(y), plan_.tensor(name));
}

Value ExactEngine::scale(const Value& x, const std::string& name) {
  const Shape& shape = x.shape();
  const int ring = product_ring(plan_, name);
  const Number rows = widen(scheme_, content(x), ring);
  Number y;
  Number means;
  scheme_.together({[&] { y = times_weight(rows, name + ".gain", ring); },
                    [&] {
                      if (weights_.entries.contains(name + ".centre"))
                        means = dots_with_weight(rows, name + ".centre", ring);
                    }});
  if (means.size() > 0) y = scheme_.add(y, means, each_column(shape.width), -1);
  return result(shape, scheme_.add(y, weight(name + ".bias"), each_row(shape.width)), plan_.tensor(name));
}

Value ExactEngine::add(const Value& a, const Value& b, const std::string& name) {
  const Format& format = plan_.tensor(name);
  // Where the plan has made a summand as wide as the sum, it needs no widening.
  const auto summand = [&](const Fixed& x) {
    const bool is_wide = x.number.ring + format.fraction - x.format.fraction >= ring_of(format);
    return round(scheme_, x, format, is_wide ? ring_of(format) : operand_ring_).number;
  };
  Number left;
  Number right;
  side_by_side(scheme_, 2 * a.shape().size(),
               {[&] { left = summand(content(a)); }, [&] { right = summand(content(b)); }});
  return result(a.shape(), scheme_.add(left, right), format);
}

Value ExactEngine::norm(const Value& x, const NormOptions& options, const std::string& name) {
  return result(x.shape(),
                exact::norm(scheme_, content(x), x.shape().width / options.parts, options,
                            norm_formats(plan_, name), operand_ring_),
                plan_.tensor(name));
}

Value ExactEngine::activate(const Value& x, Activation activation, const std::string& name) {
  return result(
      x.shape(),
      exact::activate(scheme_, content(x), activation, plan_.tensor(name + ".input"), operand_ring_),
      plan_.tensor(name));
}

Value ExactEngine::attention(const Value& q, const Value& k, const Value& v, const AttentionOptions& options,
                             const std::string& name) {
  const AttentionFormats formats = attention_formats(plan_, name);
  const auto [all_records, queries, width] = q.shape();
  const std::size_t keys = k.shape().tokens;
  const std::size_t heads = options.heads;
  const std::size_t head_width = width / heads;
  const std::array<Number, 3> rounded = round_for_attention(scheme_, contents(q, k, v), formats, keys);
  const Number bias = options.reach == 0
                          ? Number()
                          : scheme_.take(weight(name + ".bias"),
                                         bias_indices(options, queries, keys, ScoreOrder::heads_first));

  const std::size_t most = std::max<std::size_t>(1, kScoresAtOnce / (heads * queries * keys));
  std::vector<Number> contexts;
  for (std::size_t first = 0; first < all_records; first += most) {
    const std::size_t records = std::min(most, all_records - first);
    const auto of_records = [&, width = width](const Number& x, std::size_t tokens) {
      return x.slice(first * tokens * width, records * tokens * width);
    };
    const auto by_head = [&, width = width](const Number& x, std::size_t tokens) {
      return scheme_.gather(
          of_records(x, tokens),
          {{records, tokens * width}, {heads, head_width}, {tokens, width}, {head_width, 1}});
    };
    const Heads group = {
        .shape = {records * heads, queries, keys, head_width},
        .queries = by_head(rounded[0], queries),
        .keys = by_head(rounded[1], keys),
        .values = scheme_.gather(of_records(rounded[2], keys),
                                 {{records, keys * width}, {width, 1}, {keys, width}}),
        .seen = [&](std::size_t /*query*/) { return keys; },
        .padding = options.present.as<Bits>(),
        .padding_at = [&](std::size_t head, std::size_t key) { return (first + head / heads) * keys + key; },
        .bias = bias};
    contexts.push_back(scheme_.gather(
        attend(scheme_, {&group, 1}, formats, operand_ring_),
        {{records, queries * width}, {queries, head_width}, {heads, queries * head_width}, {head_width, 1}}));
  }
  return result(q.shape(), scheme_.join(contexts), formats.output);
}

Value ExactEngine::causal_attention(const Value& q, const Value& k, const Value& v,
                                    const CausalOptions& options, const std::string& name) {
  const AttentionFormats formats = attention_formats(plan_, name);
  const std::size_t width = q.shape().width;
  const std::size_t key_width = k.shape().width;
  const std::size_t head_width = width / options.heads;
  const std::array<Number, 3> rounded =
      round_for_attention(scheme_, contents(q, k, v), formats,
                          dynamic_cast<CachedSequence&>(*options.stretches[0].cache).most_slots);

  std::vector<Heads> groups;
  std::size_t token = 0;
  for (const Stretch& stretch : options.stretches) {
    auto& sequence = dynamic_cast<CachedSequence&>(*stretch.cache);
    std::array<Number, 2>& cached = sequence.layers[options.layer];
    for (std::size_t i = 0; i < cached.size(); ++i) {
      const Number rows = rounded.at(i + 1).slice(token * key_width, stretch.count * key_width);
      if (stretch.first == 0)
        cached.at(i) = {Parts::allocate(scheme_.device(), rows.parts.count(), sequence.slots * key_width),
                        rows.ring};
      copy(scheme_.device(), rows.parts, cached.at(i).parts.slice(stretch.first * key_width, rows.size()));
    }
    const std::size_t keys = stretch.first + stretch.count;
    groups.push_back(
        {.shape = {options.key_heads, options.heads / options.key_heads * stretch.count, keys, head_width},
         .queries = scheme_.gather(rounded[0].slice(token * width, stretch.count * width),
                                   {{options.heads, head_width}, {stretch.count, width}, {head_width, 1}}),
         .keys =
             scheme_.gather(cached[0], {{options.key_heads, head_width}, {keys, key_width}, {head_width, 1}}),
         .values = scheme_.gather(cached[1], {{key_width, 1}, {keys, key_width}}),
         .seen = [stretch](std::size_t query) { return stretch.first + query % stretch.count + 1; },
         .padding = sequence.padding,
         .padding_at = [marked = sequence.padding.count](
                           std::size_t /*head*/, std::size_t key) { return key < marked ? key : kNowhere; }});
    token += stretch.count;
  }

  const Number by_head = attend(scheme_, groups, formats, operand_ring_);
  std::vector<Number> contexts;
  token = 0;
  for (const auto& [cache, first, count] : options.stretches) {
    contexts.push_back(
        scheme_.gather(by_head.slice(token * width, count * width),
                       {{count, head_width}, {options.heads, count * head_width}, {head_width, 1}}));
    token += count;
  }
  return result(q.shape(), scheme_.join(contexts), formats.output);
}

Value ExactEngine::multiply(const Value& a, const Value& b, const std::string& name) {
  const Format& format = plan_.tensor(name);
  const Format& factor = plan_.tensor(name + ".factor");
  const Format product = before_rounding(format, content(a).format.fraction + factor.fraction);
  const int ring = product.bits + 1;
  Number left;
  Number right;
  side_by_side(scheme_, 2 * a.shape().size(),
               {[&] { left = widen(scheme_, content(a), ring); },
                [&] { right = round(scheme_, content(b), factor, ring).number; }});
  return result(a.shape(),
                round(scheme_, {scheme_.product(left, right, ring), product}, format, operand_ring_).number,
                format);
}

Value ExactEngine::rotate(const Value& x, const Rotation& rotation, std::span<const Stretch> stretches,
                          const std::string& name) {
  // The widest rotations would not fit the field, so under every scheme their input first loses a bit or two.
  Fixed input = content(x);
  Format format = plan_.tensor(name);
  const int fraction = format.fraction - input.format.fraction;
  const int excess = std::max(0, format.bits + 1 - kMaxSplitBits);
  format = before_rounding(format, format.fraction - excess);
  input = round(scheme_, input, {input.format.bits, input.format.fraction - excess}, ring_of(format));

  const std::size_t width = x.shape().width;
  if (angles_.are_placed())
    return result(x.shape(), angles_.rotate(scheme_, input.number, rotation, fraction, ring_of(format)),
                  format);

  const std::size_t head_width = 2 * rotation.frequencies.size();
  Integers cosines(x.shape().tokens * head_width);
  Integers sines(cosines.size());
  Indices partners(x.shape().size());
  std::size_t token = 0;
  for (const Stretch& stretch : stretches) {
    for (std::size_t slot = stretch.first; slot < stretch.first + stretch.count; ++slot, ++token) {
      const Integers factors = rotation_factors(rotation, slot, fraction);
      for (std::size_t pair = 0; pair < rotation.frequencies.size(); ++pair) {
        const auto [i, j] = pair_columns(rotation, pair);
        cosines[token * head_width + i] = cosines[token * head_width + j] = factors[2 * pair];
        sines[token * head_width + i] = -(sines[token * head_width + j] = factors[2 * pair + 1]);
        for (std::size_t head = token * width; head < (token + 1) * width; head += head_width) {
          partners[head + i] = head + j;
          partners[head + j] = head + i;
        }
      }
    }
  }
  const Broadcast each_head = {static_cast<std::uint32_t>(width), static_cast<std::uint32_t>(head_width)};
  return result(x.shape(),
                scheme_.add(scheme_.times(input.number, cosines, each_head),
                            scheme_.times(scheme_.take(input.number, partners), sines, each_head)),
                format);
}

Value ExactEngine::take_tokens(const Value& x, std::span<const std::size_t> tokens) {
  const std::size_t width = x.shape().width;
  std::vector<Number> rows;
  for (const std::size_t token : tokens) rows.push_back(content(x).number.slice(token * width, width));
  return wrap({1, tokens.size(), width}, {scheme_.join(rows), content(x).format});
}

Value ExactEngine::first_token(const Value& x) {
  const auto [records, tokens, width] = x.shape();
  return wrap(x.shape().pooled(), {scheme_.gather(content(x).number, {{records, tokens * width}, {width, 1}}),
                                   content(x).format});
}

Value ExactEngine::mean(const Value& x, const Value& present, std::size_t first, const std::string& name) {
  const Format& format = plan_.tensor(name);
  const PooledTokens pooled(x.shape(), first);
  const auto [records, tokens, width] = x.shape();
  Fixed rows = content(x);
  rows.number = scheme_.gather(rows.number.slice(first * width, rows.size() - first * width),
                               {{records, tokens * width}, {pooled.shape.tokens * width, 1}});
  const Bits padding = scheme_.take(present.as<Bits>(), pooled.flags);
  return result(x.shape().pooled(),
                exact::mean(scheme_, rows, padding, pooled.shape.tokens, format, operand_ring_), format);
}

Value ExactEngine::clear_padding(const Value& x, const Value& present, const std::string& name) {
  const Format& format = plan_.tensor(name);
  const Number rows = round(scheme_, content(x), format, ring_of(format)).number;
  return result(x.shape(),
                scheme_.add(rows, select(scheme_, present.as<Bits>(), rows, ring_of(format)), {}, -1),
                format);
}

Value ExactEngine::finish(const Value& x, const std::string& name) {
  const Format& format = plan_.tensor(name);
  return result(x.shape(), round(scheme_, content(x), format, format.bits + 1).number, format);
}

std::string too_wide_for_field(const NumberPlan& plan) {
  for (const auto& [name, format] : plan.tensors) {
    // Squares have no sign. Anything else may gain a bit as it is rounded.
    int width = format.bits + (is_squares(name) ? -1 : 1);
    if (const auto factor = plan.tensors.find(name + ".factor"); factor != plan.tensors.end())
      width = before_rounding(format, kActivationFraction + factor->second.fraction).bits;
    if (width > kMaxSplitBits && !name.ends_with(".rotated")) return name;
  }
  return "";
}

}  // namespace tercet::exact
