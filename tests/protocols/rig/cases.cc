#include "tests/protocols/rig/cases.h"

#include "protocols/masked/conversions.h"
#include "protocols/masked/functions.h"
#include "protocols/masked/inputs.h"
#include "protocols/masked/layers.h"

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
  add("rescale", rescale_cost(22, 50),
      [=](Session& session) { return rescale(session, terms(session), format, 50); });
  for (const auto& [name, kind] : {std::pair{"gelu", Activation::gelu},
                                   {"silu", Activation::silu},
                                   {"tanh", Activation::tanh},
                                   {"relu", Activation::relu}}) {
    add(name, activate_cost(kind, format),
        [=, kind = kind](Session& session) { return activate(session, terms(session), kind, format); });
  }
  for (const std::size_t width : {1, 7, 19}) {
    add("row_max_" + std::to_string(width), row_max_cost(width, 13),
        [=](Session& session) { return row_max(session, scores(session, width), width); });
  }
  const Format weights = {.bits = 18, .fraction = 15};
  add("exponential", exponential_cost(25, weights, 44), [=](Session& session) {
    return exponential(session, scores(session, 1), masked_of(session, Numbers(rows, 32), 13, 0), weights,
                       44);
  });
  for (const bool root : {false, true}) {
    const Inverse inverse = {
        .square_root = root, .fraction = 28, .addend = 1 << 30, .least_log2 = 0, .most_log2 = 32};
    add(root ? "inverse_square_root" : "reciprocal", invert_cost(inverse, 60),
        [=](Session& session) { return invert(session, terms(session), inverse, 60); });
  }
  add("presence", presence_cost(19),
      [=](Session& session) { return presence(session, terms_of(session, numbers_below(19, rows), 0), 19); });
  add("look_up_rows", look_up_rows_cost(111, 5, 23), [=](Session& session) {
    const Table table = pack_table(session.local(), session.device(),
                                   components_of(session, numbers_below(999, 555)), 111, 0, 23);
    return look_up_rows(session, terms_of(session, numbers_below(111, rows), 0), table);
  });

  const NormOptions options = {.epsilon = 1e-5, .length = 2};
  const NormFormats norm_formats = {
      .input = format, .squares = {.bits = 44, .fraction = 24}, .output = {.bits = 15, .fraction = 12}};
  add("norm", norm_cost(5, options, norm_formats),
      [=](Session& session) { return norm(session, terms(session, 5), 5, options, norm_formats); });
  const AttentionFormats formats = {format, format, format, {.bits = 23, .fraction = 12}, weights, format};
  add("attention", attention_cost({1, 2, 3, 5, 3}, formats), [=](Session& session) {
    return attention(session, terms(session, 18, 1), terms(session, 30, 2), terms(session, 30, 3),
                     operand_of(session, Numbers(rows * 5, 1), 0), {rows, 2, 3, 5, 3}, formats);
  });
  add("mean", mean_cost({1, 5, 3}, format, format), [=](Session& session) {
    return mean(session, operand_of(session, numbers_below(1 << 20, rows * 15), 12),
                operand_of(session, Numbers(rows * 5, 1), 0), {rows, 5, 3}, format, format);
  });
  return cases;
}

}  // namespace tercet::test
