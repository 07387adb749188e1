#include "tests/party/tiny_decoder.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "core/portable.h"
#include "runtime/encode/clear_model.h"
#include "tests/support/paths.h"

namespace tercet::test {

std::shared_ptr<const Model> tiny_decoder() {
  static const std::shared_ptr<const Model> model = [] {
    auto loaded = std::make_shared<Model>(load_model(source_folder() / "tests/data/tiny/llama3"));
    loaded->card.config.max_tokens = kMaxContext;
    prove_plan(*loaded);
    return loaded;
  }();
  return model;
}

Prompt random_prompt(int length, int new_tokens, unsigned seed) {
  std::mt19937 random(seed);
  Prompt prompt = {.shape = {.task = new_tokens > 0 ? Task::generate : Task::score,
                             .prompt_tokens = static_cast<int>(round_up(length, 8)),
                             .new_tokens = new_tokens},
                   .ids = Tokens(length),
                   .draws = make_draws(seed, new_tokens)};
  for (std::int32_t& id : prompt.ids) {
    id = static_cast<std::int32_t>(random() % tiny_decoder()->card.config.vocabulary);
  }
  return prompt;
}

std::vector<float> float_logits(const Tokens& ids) {
  std::vector<float> logits;
  ClearModel(tiny_decoder(), ClearEngine::floating)
      .score({.shape = {.task = Task::score, .prompt_tokens = static_cast<int>(ids.size())}, .ids = ids},
             [&](std::span<const float> rows) {
               logits.insert(logits.end(), rows.begin(), rows.end());
               return true;
             });
  return logits;
}

void expect_greedy(const Prompt& prompt, const Tokens& reply) {
  ASSERT_FALSE(reply.empty());
  Tokens text = prompt.ids;
  text.insert(text.end(), reply.begin(), reply.end());
  const std::vector<float> logits = float_logits(text);
  const std::size_t width = tiny_decoder()->card.config.vocabulary;
  for (std::size_t index = 0; index < reply.size(); ++index) {
    const auto row = std::span(logits).subspan((prompt.ids.size() - 1 + index) * width, width);
    EXPECT_NEAR(row[reply[index]], *std::max_element(row.begin(), row.end()), 0.05) << "token " << index;
  }
}

}  // namespace tercet::test
