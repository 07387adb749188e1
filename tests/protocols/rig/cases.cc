#include "tests/protocols/rig/cases.h"

#include <list>
#include <numeric>

#include "protocols/masked/attention.h"
#include "protocols/masked/comparisons.h"
#include "protocols/masked/conversions.h"
#include "protocols/masked/functions.h"
#include "protocols/masked/inputs.h"
#include "protocols/masked/norm.h"
#include "protocols/masked/products.h"
#include "protocols/masked/sampling.h"
#include "protocols/masked/top_k.h"

namespace tercet::test {

using namespace masked;

std::vector<Case> all_cases(std::size_t rows) {
  std::vector<Case> cases;
  const auto add = [&](const std::string& name, const Cost& cost, auto protocol) {
    cases.push_back(
        {name, [protocol](Session& session) { return result_of(session, protocol(session)); }, cost * rows});
  };
  const auto terms = [rows](Session& session, std::size_t width = 1, int seed = 1) {
    return terms_of(session, numbers_below(1 << 30, rows * width, seed), 28, seed);
  };
  const auto scores = [rows](Session& session, std::size_t width) {
    return masked_of(session, numbers_below(1 << 17, rows * width), 25, 12);
  };
  const Format format = {.bits = 21, .fraction = 12};

  add("narrow", narrow_cost(22), [=](Session& session) { return narrow(session, terms(session), 12, 22); });
  add("refresh", refresh_cost(41),
      [=](Session& session) { return refresh(session, terms(session), 12, 41); });
  add("widen", widen_cost(25, 63), [=](Session& session) { return widen(session, scores(session, 1), 63); });
  add("extend", extend_cost(25, 50),
      [=](Session& session) { return extend(session, scores(session, 1), 50); });
  add("rescale", rescale_cost(22, 50),
      [=](Session& session) { return rescale(session, terms(session), format, 50); });
  for (const auto& [name, kind] : {std::pair{"gelu", Activation::gelu},
                                   {"silu", Activation::silu},
                                   {"tanh", Activation::tanh},
                                   {"relu", Activation::relu}}) {
    add(name, activate_cost(kind, format),
        [=, kind = kind](Session& session) { return activate(session, terms(session), kind, format); });
  }
  add("lift", lift_cost(25, 50) + pair_refresh_cost(50), [=](Session& session) {
    return refresh(session, lift(session, as_terms(scores(session, 1)), 25, -(1 << 23), 50));
  });
  add("product", product_cost(format, format, {14, 60}), [=](Session& session) {
    return product(session, {terms(session), format}, {terms(session, 1, 2), format}, {14, 60});
  });
  add("product_as_terms", product_cost(format, format, {14, 60, 30}), [=](Session& session) {
    return product(session, {terms(session), format}, {terms(session, 1, 2), format}, {14, 60, 30});
  });
  add("scale_rows", refresh_cost(41) * 3, [=](Session& session) {
    const Operand gain =
        session.local().take(operand_of(session, {1, -2, 3}, 0), std::array<Word, 3>{2, 0, 1}, 1);
    const Operand x = refresh(session, terms(session, 3), 12, 41);
    return scale_rows(session.local(), x, gain, as_terms(gain), session.local().row_dots(x, gain, 3));
  });
  add("sign_bits", sign_bits_cost(25, 9),
      [=](Session& session) { return sign_bits(session, scores(session, 1), 9); });
  add("wide_sign_bits", wide_sign_bits_cost(25, 9),
      [=](Session& session) { return wide_sign_bits(session, scores(session, 1), 9); });
  for (const std::size_t width : {1, 7, 19}) {
    add("row_max_" + std::to_string(width), largest_cost(width, width, 13, {.round_worth = 300}),
        [=](Session& session) { return row_max(session, scores(session, width), Rows(rows, width), 300); });
  }
  // In one level that counts losses.
  for (const std::size_t width : {2, 3, 9}) {
    constexpr std::size_t kWorth = 1 << 20;
    add("quick_row_max_" + std::to_string(width), largest_cost(width, width, 13, {.round_worth = kWorth}),
        [=](Session& session) {
          return row_max(session, scores(session, width), Rows(rows, width), kWorth);
        });
  }
  add("top_k", top_k_cost(25, {5, 2, 3}), [=](Session& session) {
    return top_k(session, scores(session, 5), {5, 2, 3});
  });
  const Format weights = {.bits = 18, .fraction = 15};
  for (const int reach : {15, 30}) {
    add("exponential_" + std::to_string(reach), exponential_cost(25, {15, 20, reach}), [=](Session& session) {
      return exponential(session, scores(session, 1), {15, 20, reach});
    });
  }
  for (const bool root : {false, true}) {
    const Inverse inverse = {
        .square_root = root, .fraction = 28, .addend = 1 << 30, .least = 1 << 26, .most = 1U << 31};
    add(root ? "inverse_square_root" : "reciprocal", invert_cost(inverse, 60),
        [=](Session& session) { return invert(session, terms(session), inverse, 60); });
  }
  add("presence", presence_cost(19),
      [=](Session& session) { return presence(session, terms_of(session, numbers_below(19, rows), 0), 19); });
  add("low_part", low_part_cost(22), [=](Session& session) {
    return low_part(session, terms_of(session, numbers_below(1 << 30, rows), 0), 22);
  });
  add("look_up_rows", look_up_rows_cost(111, 5, 23), [=](Session& session) {
    const Table table =
        pack_table(session.device(), components_of(session, numbers_below(999, 555)), 111, 0, 23);
    return look_up_rows(session, terms_of(session, numbers_below(111, rows), 0), table);
  });
  add("look_up_public_rows", look_up_public_rows_cost(111, 4, 23), [=](Session& session) {
    std::vector<Word> words(222);  // Scales, and then shorts.
    std::iota(words.begin(), words.end(), 1);
    const PublicMatrix table(session.device(),
                             {"table", 111, 4, {}, std::make_shared<std::vector<Word>>(words)},
                             WeightUse::table);
    return look_up_rows(session, terms_of(session, numbers_below(111, rows), 0), table, 23, 0);
  });
  add("hand_over", hand_over_cost(23), [=](Session& session) {
    return hand_over(session, {terms(session).words, 23, 12});
  });

  const NormOptions options = {.epsilon = 1e-5, .length = 2};
  const NormFormats norm_formats = {
      .input = format, .squares = {.bits = 44, .fraction = 24}, .output = {.bits = 15, .fraction = 12}};
  add("norm", norm_cost(5, options, norm_formats),
      [=](Session& session) { return norm(session, terms(session, 5), 5, options, norm_formats); });
  const NormFormats tiers = {{.bits = 31, .fraction = 6},
                             {.bits = 61, .fraction = 12},
                             norm_formats.output,
                             NormTier{{.bits = 31, .fraction = 15}, {.bits = 61, .fraction = 30}}};
  add("long_norm", norm_cost(33, options, norm_formats, 40),
      [=](Session& session) { return norm(session, terms(session, 33), 33, options, norm_formats, 40); });
  add("norm_as_terms", norm_cost(5, options, norm_formats, {40, Form::terms}), [=](Session& session) {
    return norm(session, terms(session, 5), 5, options, norm_formats, {40, Form::terms});
  });
  add("norm_in_two_tiers", norm_cost(3, options, tiers),
      [=](Session& session) { return norm(session, terms(session, 3), 3, options, tiers); });
  const AttentionFormats formats = {format, format, format, {.bits = 23, .fraction = 12}, weights, format};
  add("attention", attention_cost({1, 2, 3, 5, 3}, formats, 40), [=](Session& session) {
    return attention(session, terms(session, 18, 1), terms(session, 30, 2), terms(session, 30, 3),
                     operand_of(session, Numbers(rows * 5, 1), 0), {rows, 2, 3, 5, 3}, formats, 40);
  });
  const CacheShape cache = {.layers = 1, .key_heads = 1, .head_width = 2, .most_slots = 64};
  add("causal_attention", causal_attention_cost(std::vector<std::size_t>{0, 1, 2}, 2, cache, formats, 63),
      [=](Session& session) {
        PagePool pool(session.device(), cache, rows);
        const Operand present = operand_of(session, {0, 1}, 0);
        std::list<Pages> pages;
        std::vector<PagedStretch> stretches(rows);
        for (PagedStretch& stretch : stretches) stretch = {&pages.emplace_back(pool, 3), &present, 0, 3};
        const PagedLayer layer(session.local(), stretches, 0, 2);
        const Terms q =
            rotate(session.local(), terms(session, 12, 1), 4, std::vector<Word>(6 * rows, 1), 0, 1);
        return causal_attention(session, q, terms(session, 6, 2), terms(session, 6, 3), layer, formats, 63);
      });
  for (const auto& [name, sampling] :
       {std::pair{"greedy", Sampling{}}, {"temperature", Sampling{0.7}}, {"top_k", Sampling{0.7, 2}}}) {
    const SamplingShape shape = {{.bits = 32, .fraction = 28}, 3, sampling};
    add(std::string("sample_") + name, sample_cost(shape), [=](Session& session) {
      return sample(session, terms(session, 3), shape, terms_of(session, numbers_below(1 << 30, rows), 0));
    });
  }
  add("mean", mean_cost({1, 5, 3}, format, format, 22), [=](Session& session) {
    return mean(session, operand_of(session, numbers_below(1 << 20, rows * 15), 12),
                operand_of(session, Numbers(rows * 5, 1), 0), {rows, 5, 3}, format, format, 22);
  });
  for (Case& each : privacy_cases(rows)) cases.push_back(std::move(each));
  return cases;
}

}  // namespace tercet::test
