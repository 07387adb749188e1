#include "protocols/masked/masked_engine.h"

#include <algorithm>

#include "core/error.h"
#include "protocols/bias_indices.h"
#include "protocols/masked/attention.h"
#include "protocols/masked/conversions.h"
#include "protocols/masked/functions.h"
#include "protocols/masked/norm.h"
#include "protocols/masked/products.h"
#include "protocols/masked/sampling.h"
#include "protocols/numerics.h"
#include "protocols/pooled_tokens.h"

namespace tercet::masked {
namespace {

/// What a Value holds here. Each operation leaves its result in the form that costs it least, and the
/// next converts it as it needs.
struct Tensor {
  Terms share;
  Format format;
  bool on_host = false;
  SharedBytes coming;  // From the device, where the host is likely to want them.
  bool is_normed = false;
};

const Format& format_of(const Value& x) {
  return x.as<Tensor>().format;
}

}  // namespace

Value MaskedEngine::wrap(const Shape& shape, Terms share, const Format& format, SharedBytes coming) const {
  ensure(
      share.size() == shape.size() && share.fraction == format.fraction && share.ring >= narrow_ring(format),
      "a share does not have the shape or the format that the number plan gives it");
  return Value::of(shape, Tensor{std::move(share), format, session_.places().on_host(), std::move(coming)});
}

/// At the current place.
Terms MaskedEngine::share_of(const Value& x) const {
  const auto& tensor = x.as<Tensor>();
  Terms share = tensor.share;
  share.words = session_.places().bring(share.words, tensor.on_host, tensor.coming);
  return share;
}

Session::OnHost MaskedEngine::place_for(std::size_t size) const {
  return {session_, session_.places().suits_host(size)};
}

Inputs MaskedEngine::input(const Buffer& words, const Shape& shape) {
  const auto part = [&](std::size_t index, std::size_t size) {
    return Terms{words.slice(index * shape.size(), size), kFullRing};
  };
  const Format whole = {.bits = 32, .fraction = 0};
  return {wrap(shape, part(0, shape.size()), whole), wrap(shape, part(1, shape.size()), whole),
          wrap(shape, as_terms(presence(session_, part(2, shape.records), shape.tokens)),
               {.bits = 2, .fraction = 0})};
}

HeldInputs MaskedEngine::hold(const BatchShare& batch, std::span<const std::string> tables) {
  const auto [first, second] = expand(session_.device(), batch.share, batch.words());
  const Shape shape = {static_cast<std::size_t>(batch.records), static_cast<std::size_t>(batch.tokens), 1};
  HeldInputs held = {shape};
  session_.for_each(tables.size(), [&, &words = first](std::size_t index) {
    const Terms ids = {words.slice(index * shape.size(), shape.size()), kFullRing};
    held.rows.emplace(tables[index],
                      hand_over(session_, weights_.look_up(session_, ids, tables[index], plan_)));
  });

  // The lengths need no message: their terms are c0 + c1, c2 and 0.
  const auto lengths = [&](const Buffer& words) {
    return Terms{words.slice(2 * shape.size(), shape.records), kFullRing};
  };
  if (session_.party() == kHelper) {
    held.lengths = {session_.device().zeros(shape.records), kFullRing};
  } else {
    held.lengths =
        session_.party() == 0 ? session_.local().add(lengths(first), lengths(second)) : lengths(second);
  }
  return held;
}

HeldInputs MaskedEngine::hold_nothing(const Shape& shape, std::span<const std::string> tables) {
  HeldInputs held = {shape, {}, {session_.device().zeros(shape.records), kFullRing}};
  for (const std::string& name : tables) {
    const Format& format = plan_.tensor(name);
    const std::size_t size = element_count({shape.size(), weights_.table_width(name + ".weight")});
    held.rows.emplace(name, Terms{session_.device().zeros(size), narrow_ring(format), format.fraction});
  }
  return held;
}

Inputs MaskedEngine::resume(HeldInputs held) {
  held_rows_ = std::move(held.rows);
  const Value only_shape = Value::of(held.shape, nullptr);
  return {only_shape, only_shape,
          wrap(held.shape, as_terms(presence(session_, held.lengths, held.shape.tokens)),
               {.bits = 2, .fraction = 0})};
}

Value MaskedEngine::ids(const Terms& words) const {
  return wrap({1, words.size(), 1}, words, {.bits = words.ring - 1, .fraction = 0});
}

Masked MaskedEngine::sample(const Value& logits, const Sampling& sampling, const Terms& draws) {
  return masked::sample(session_, share_of(logits), {format_of(logits), logits.shape().width, sampling},
                        draws);
}

Value MaskedEngine::all_present(const Shape& shape) {
  return wrap(shape, as_terms(session_.local().known_operand(std::vector<Word>(shape.size(), 1))),
              {.bits = 2, .fraction = 0});
}

Value MaskedEngine::replace(const Value& normed, const std::function<Operand(const Operand&)>& change) {
  ensure(normed.as<Tensor>().is_normed, "only a norm's rows may be replaced");
  return wrap(normed.shape(), as_terms(change(operand(normed, kFullRing))), format_of(normed));
}

Terms MaskedEngine::keep(const Value& finished) {
  const Terms share = share_of(finished);
  ensure(share.form == Form::masked, "only a finished value may be kept");
  return as_terms(extend(session_, {share.words, share.ring, share.fraction}, kFullRing));
}

ResultShare MaskedEngine::deliver(const Value& finished) {
  return deliver(share_of(finished), format_of(finished).bits);
}

ResultShare MaskedEngine::deliver(const Terms& opened, int bits) {
  ensure(opened.form == Form::masked, "only a finished value may be delivered");
  const Terms hidden = session_.local().add(opened, session_.zero_terms(opened.size(), opened.fraction));
  ResultShare result = {bits, opened.fraction, session_.device().download_words(hidden.words)};
  for (Word& word : result.words) word = low_bits(word, bits);
  return result;
}

Operand MaskedEngine::operand(const Value& x, int ring) {
  return to_operand(session_, share_of(x), format_of(x), ring);
}

Terms MaskedEngine::reaching(const Value& x, int fraction, int ring) {
  Terms share = share_of(x);
  if (ring_after_rounding(share, fraction) >= ring) return share;
  return as_terms(lift(session_, share, format_of(x), ring - fraction + share.fraction));
}

Terms MaskedEngine::reaching(const Value& x, const Format& format) {
  return reaching(x, format.fraction, narrow_ring(format));
}

/// What the weights of layer `name` multiply: an operand, or for public ones a word for each term.
Terms MaskedEngine::layer_input(const Value& x, const std::string& name) {
  const int ring = narrow_ring(plan_.tensor(name));
  if (!plan_.has_public_weights()) return as_terms(operand(x, ring));
  const Terms terms = reaching(x, format_of(x).fraction, ring);
  const bool are_plain =
      (terms.form == Form::terms || terms.form == Form::pair) && terms.shift == 0 && terms.constant == 0;
  return are_plain ? terms : session_.local().join({&terms, 1});
}

Value MaskedEngine::embed(const Value& ids, const std::string& name) {
  const auto held = held_rows_.extract(name);
  return wrap(ids.shape().with_width(weights_.table_width(name + ".weight")),
              held ? held.mapped() : weights_.look_up(session_, share_of(ids), name, plan_),
              plan_.tensor(name));
}

Value MaskedEngine::positions(const Value& ids, const std::string& name) {
  const auto& [table, width, numbers] = weights_.plain.at(name + ".weight");
  const Shape shape = ids.shape().with_width(width);
  return wrap(shape,
              as_terms(session_.local().gather(table, {{shape.records, 0}, {shape.tokens * width, 1}})),
              plan_.tensor(name));
}

Value MaskedEngine::linear(const Value& x, const std::string& name) {
  const Places& places = session_.places();
  Terms rows;
  {
    const Session::OnHost where_it_is(session_, x.as<Tensor>().on_host);
    rows = places.on_device(layer_input(x, name));
  }
  rows.ring = std::min(rows.ring, rings_.of_layer(name));
  const Terms y = weights_.linear(session_.local(), rows, name, plan_);
  // Layers that read the same tensor then share one wait for the device.
  return wrap(x.shape().with_width(y.size() / x.shape().rows()), y, plan_.tensor(name),
              places.suits_host(y.size()) ? places.device().download(y.words, y.size() * sizeof(Word))
                                          : SharedBytes{});
}

Value MaskedEngine::scale(const Value& x, const std::string& name) {
  return wrap(x.shape(), weights_.scale(session_.local(), layer_input(x, name), name), plan_.tensor(name));
}

Value MaskedEngine::add(const Value& a, const Value& b, const std::string& name) {
  const Format& format = plan_.tensor(name);
  const Session::OnHost here = place_for(a.shape().size());
  Terms left;
  Terms right;
  session_.together({[&] { left = reaching(a, format); }, [&] { right = reaching(b, format); }});
  return wrap(a.shape(), session_.local().add(left, right), format);
}

Value MaskedEngine::norm(const Value& x, const NormOptions& options, const std::string& name) {
  const Session::OnHost here = place_for(x.shape().size());
  const NormFormats formats = norm_formats(plan_, name);
  const Terms rows = reaching(x, formats.input);
  const Terms normed =
      masked::norm(session_, rows, x.shape().width / options.parts, options, formats, rings_.of(name));
  Tensor result = wrap(x.shape(), normed, formats.output).as<Tensor>();
  result.is_normed = true;
  return Value::of(x.shape(), std::move(result));
}

Value MaskedEngine::activate(const Value& x, Activation activation, const std::string& name) {
  const Session::OnHost here = place_for(x.shape().size());
  const Format& input = plan_.tensor(name + ".input");
  const Terms terms = reaching(x, input.fraction, activation_ring(activation, input));
  return wrap(x.shape(), masked::activate(session_, terms, activation, input), plan_.tensor(name));
}

Value MaskedEngine::attention(const Value& q, const Value& k, const Value& v, const AttentionOptions& options,
                              const std::string& name) {
  const AttentionFormats formats = attention_formats(plan_, name);
  const AttentionShape shape = {q.shape().records, options.heads, q.shape().tokens, k.shape().tokens,
                                q.shape().width / options.heads};
  const Terms query = reaching(q, formats.query);
  const Terms key = reaching(k, formats.key);
  const Terms value = reaching(v, formats.value);
  Operand bias;
  if (options.reach > 0) {
    bias =
        session_.local().take(weights_.plain.at(name + ".bias").values,
                              bias_indices(options, shape.queries, shape.keys, ScoreOrder::queries_first), 1);
  }
  const Terms context = masked::attention(session_, query, key, value, operand(options.present, kFullRing),
                                          shape, formats, rings_.of(name), bias);
  return wrap(q.shape(), context, formats.output);
}

Value MaskedEngine::multiply(const Value& a, const Value& b, const std::string& name) {
  const Format& format = plan_.tensor(name);
  const Format& factor = plan_.tensor(name + ".factor");
  const Session::OnHost here = place_for(a.shape().size());
  const Factor left = {share_of(a), format_of(a)};
  const Factor right = {reaching(b, factor), factor};
  return wrap(a.shape(), product(session_, left, right, target_for(format, rings_.of(name))), format);
}

Value MaskedEngine::rotate(const Value& x, const Rotation& rotation, std::span<const Stretch> stretches,
                           const std::string& name) {
  const Format& format = plan_.tensor(name);
  const int fraction = format.fraction - format_of(x).fraction;
  const std::size_t distance = rotation.pairs == Rotation::Pairs::adjacent ? 1 : rotation.frequencies.size();
  const Operand secret = angles_.factors(session_.local(), rotation, fraction);
  const Session::OnHost here = place_for(x.shape().size());
  const Terms heads = reaching(x, format_of(x).fraction, narrow_ring(format));
  if (secret.size() > 0) {
    const Operand rows = refresh(session_, heads, heads.fraction, narrow_ring(format));
    return wrap(x.shape(),
                masked::rotate(session_.local(), rows, x.shape().width, session_.places().from_device(secret),
                               distance),
                format);
  }
  std::vector<Word> factors;
  for (const Stretch& stretch : stretches) {
    for (std::size_t slot = stretch.first; slot < stretch.first + stretch.count; ++slot) {
      const std::vector<std::int64_t> more = rotation_factors(rotation, slot, fraction);
      factors.insert(factors.end(), more.begin(), more.end());
    }
  }
  return wrap(x.shape(),
              masked::rotate(session_.local(), heads, x.shape().width, factors, fraction, distance), format);
}

Value MaskedEngine::causal_attention(const Value& q, const Value& k, const Value& v,
                                     const CausalOptions& options, const std::string& name) {
  const AttentionFormats formats = attention_formats(plan_, name);
  std::vector<PagedStretch> stretches;
  for (const auto& [cache, first, count] : options.stretches) {
    const auto& sequence = dynamic_cast<const PagedSequence&>(*cache);
    stretches.push_back({&sequence.pages, &sequence.present, first, count});
  }
  const PagedLayer cache(session_.local(), stretches, options.layer, options.heads);
  const Session::OnHost here = place_for(std::max(q.shape().size(), cache.rows().size()));
  const Terms query = reaching(q, formats.query);
  const Terms key = reaching(k, formats.key);
  const Terms value = reaching(v, formats.value);
  return wrap(q.shape(),
              masked::causal_attention(session_, query, key, value, cache, formats, rings_.of(name)),
              formats.output);
}

Value MaskedEngine::take_tokens(const Value& x, std::span<const std::size_t> tokens) {
  const std::size_t width = x.shape().width;
  return wrap({1, tokens.size(), width}, session_.local().take(share_of(x), tokens, width), format_of(x));
}

Value MaskedEngine::first_token(const Value& x) {
  const auto [records, tokens, width] = x.shape();
  return wrap(x.shape().pooled(),
              session_.local().gather(share_of(x), {{records, tokens * width}, {width, 1}}), format_of(x));
}

Value MaskedEngine::mean(const Value& x, const Value& present, std::size_t first, const std::string& name) {
  const Format& format = plan_.tensor(name);
  const PooledTokens pooled(x.shape(), first);
  const Local local = session_.local();
  const Operand rows = local.take(operand(x, kFullRing), pooled.rows, x.shape().width);
  const Operand counted = local.take(operand(present, kFullRing), pooled.flags, 1);
  const Terms means =
      masked::mean(session_, rows, counted, pooled.shape, format_of(x), format, rings_.of(name));
  return wrap(x.shape().pooled(), means, format);
}

Value MaskedEngine::clear_padding(const Value& x, const Value& present, const std::string& name) {
  const Format& format = plan_.tensor(name);
  const Operand rows = refresh(session_, reaching(x, format), format.fraction, narrow_ring(format));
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
