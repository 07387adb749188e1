#include "protocols/masked/masked_engine.h"

#include "core/error.h"
#include "protocols/masked/conversions.h"
#include "protocols/masked/functions.h"
#include "protocols/masked/layers.h"

namespace tercet::masked {
namespace {

/// What a Value holds here. Each operation leaves its result in the form that costs it least, and the
/// next converts it as it needs.
struct Tensor {
  Terms share;
  Format format;
};

Value wrap(const Shape& shape, Terms share, const Format& format) {
  ensure(
      share.size() == shape.size() && share.fraction == format.fraction && share.ring >= narrow_ring(format),
      "a share does not have the shape or the format that the number plan gives it");
  return Value::of(shape, Tensor{std::move(share), format});
}

const Terms& share_of(const Value& x) {
  return x.as<Tensor>().share;
}

}  // namespace

Inputs MaskedEngine::input(const BatchShare& batch) {
  // A party's first component is its additive term.
  const Buffer words = expand(session_.device(), batch.share, batch.words())[0];
  const Shape shape = {static_cast<std::size_t>(batch.records), static_cast<std::size_t>(batch.tokens), 1};
  const auto part = [&](std::size_t index, std::size_t size) {
    return Terms{words.slice(index * shape.size(), size), kFullRing};
  };
  const Format whole = {.bits = 32, .fraction = 0};
  return {wrap(shape, part(0, shape.size()), whole), wrap(shape, part(1, shape.size()), whole),
          wrap(shape, as_terms(presence(session_, part(2, shape.records), shape.tokens)),
               {.bits = 2, .fraction = 0})};
}

ResultShare MaskedEngine::deliver(const Value& finished) {
  const auto& [share, format] = finished.as<Tensor>();
  ensure(share.form == Form::masked, "only a finished value may be delivered");
  const Terms hidden = session_.local().add(share, session_.zero_terms(share.size(), share.fraction));
  ResultShare result = {format.bits, format.fraction, session_.device().download_words(hidden.words)};
  for (Word& word : result.words) word = low_bits(word, format.bits);
  return result;
}

Operand MaskedEngine::operand(const Value& x, int ring) {
  return to_operand(session_, share_of(x), x.as<Tensor>().format, ring);
}

Terms MaskedEngine::reaching(const Value& x, int fraction, int ring) {
  if (ring_after_rounding(share_of(x), fraction) >= ring) return share_of(x);
  return as_terms(operand(x, ring - fraction + share_of(x).fraction));
}

Value MaskedEngine::embed(const Value& ids, const std::string& name) {
  const Table& table = weights_.tables.at(name + ".weight");
  return wrap(ids.shape().with_width(table.components[0].shape.rows),
              look_up_rows(session_, share_of(ids), table), plan_.tensor(name));
}

Value MaskedEngine::positions(const Value& ids, const std::string& name) {
  const auto& [table, width] = weights_.plain.at(name + ".weight");
  const Shape shape = ids.shape().with_width(width);
  return wrap(shape,
              as_terms(session_.local().gather(table, {{shape.records, 0}, {shape.tokens * width, 1}})),
              plan_.tensor(name));
}

Value MaskedEngine::linear(const Value& x, const std::string& name) {
  const Format& format = plan_.tensor(name);
  const PackedMatrix& weight = weights_.matrices.at(name + ".weight");
  const Local local = session_.local();
  const Terms product =
      local.multiply(operand(x, narrow_ring(format)), weight, plan_.weight(name + ".weight").fraction);
  const Terms bias = as_terms(weights_.plain.at(name + ".bias").values);
  return wrap(x.shape().with_width(weight.shape.rows), local.add(product, bias, each_row(bias.size())),
              format);
}

Value MaskedEngine::scale(const Value& x, const std::string& name) {
  const Format& format = plan_.tensor(name);
  const std::size_t width = x.shape().width;
  const Local local = session_.local();
  const Operand rows = operand(x, narrow_ring(format));
  Terms y = local.add(local.multiply(rows, weights_.plain.at(name + ".gain").values, each_row(width)),
                      as_terms(weights_.plain.at(name + ".bias").values), each_row(width));
  if (const auto centre = weights_.plain.find(name + ".centre"); centre != weights_.plain.end()) {
    y = local.subtract(y, local.row_dots(rows, centre->second.values, width), each_column(width));
  }
  return wrap(x.shape(), y, format);
}

Value MaskedEngine::add(const Value& a, const Value& b, const std::string& name) {
  const Format& format = plan_.tensor(name);
  const Terms left = reaching(a, format.fraction, narrow_ring(format));
  const Terms right = reaching(b, format.fraction, narrow_ring(format));
  return wrap(a.shape(), session_.local().add(left, right), format);
}

Value MaskedEngine::norm(const Value& x, const NormOptions& options, const std::string& name) {
  const NormFormats formats = {plan_.tensor(name + ".input"), plan_.tensor(name + ".squares"),
                               plan_.tensor(name)};
  const Terms rows = reaching(x, formats.input.fraction, narrow_ring(formats.input));
  return wrap(x.shape(), as_terms(masked::norm(session_, rows, x.shape().width, options, formats)),
              formats.output);
}

Value MaskedEngine::activate(const Value& x, Activation activation, const std::string& name) {
  const Format& input = plan_.tensor(name + ".input");
  const Terms terms = reaching(x, input.fraction, activation_ring(activation, input));
  return wrap(x.shape(), as_terms(masked::activate(session_, terms, activation, input)), plan_.tensor(name));
}

Value MaskedEngine::attention(const Value& q, const Value& k, const Value& v, const AttentionOptions& options,
                              const std::string& name) {
  const AttentionFormats formats = {plan_.tensor(name + ".query"),   plan_.tensor(name + ".key"),
                                    plan_.tensor(name + ".value"),   plan_.tensor(name + ".scores"),
                                    plan_.tensor(name + ".weights"), plan_.tensor(name)};
  const AttentionShape shape = {q.shape().records, options.heads, q.shape().tokens, k.shape().tokens,
                                q.shape().width / options.heads};
  const Terms query = reaching(q, formats.query.fraction, narrow_ring(formats.query));
  const Terms key = reaching(k, formats.key.fraction, narrow_ring(formats.key));
  const Terms value = reaching(v, formats.value.fraction, narrow_ring(formats.value));
  const Masked context =
      masked::attention(session_, query, key, value, operand(options.present, kFullRing), shape, formats);
  return wrap(q.shape(), as_terms(context), formats.output);
}

Value MaskedEngine::first_token(const Value& x) {
  const auto [records, tokens, width] = x.shape();
  return wrap(x.shape().pooled(),
              session_.local().gather(share_of(x), {{records, tokens * width}, {width, 1}}),
              x.as<Tensor>().format);
}

Value MaskedEngine::mean(const Value& x, const Value& present, const std::string& name) {
  const Format& format = plan_.tensor(name);
  const Operand rows = operand(x, kFullRing);
  const Masked means =
      masked::mean(session_, rows, operand(present, kFullRing), x.shape(), x.as<Tensor>().format, format);
  return wrap(x.shape().pooled(), as_terms(means), format);
}

Value MaskedEngine::clear_padding(const Value& x, const Value& present, const std::string& name) {
  const Format& format = plan_.tensor(name);
  const Operand rows = refresh(session_, reaching(x, format.fraction, narrow_ring(format)), format.fraction,
                               narrow_ring(format));
  return wrap(x.shape(),
              session_.local().multiply(rows, operand(present, kFullRing), each_column(x.shape().width)),
              format);
}

Value MaskedEngine::finish(const Value& x, const std::string& name) {
  const Format& format = plan_.tensor(name);
  const int ring = narrow_ring(format);
  return wrap(x.shape(),
              as_terms(narrow(session_, reaching(x, format.fraction, ring), format.fraction, ring)), format);
}

}  // namespace tercet::masked
