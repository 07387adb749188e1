#include "client/encode/chunks.h"

#include <gmock/gmock.h>

#include <random>

#include "client/encode/comparison.h"
#include "tests/support/errors.h"

namespace tercet {
namespace {

using testing::ElementsAre;

/// Texts of these lengths, each after a token of the template, and one more at the end. An id is its place.
std::vector<Token> framed(const std::vector<int>& lengths, int longest_word, std::mt19937& random) {
  std::vector<Token> tokens;
  const auto add = [&](int word) { tokens.push_back({.id = static_cast<int>(tokens.size()), .word = word}); };
  for (const int length : lengths) {
    add(-1);
    for (int word = 0, left = length; left > 0; ++word) {
      for (auto pieces = 1 + random() % longest_word; pieces > 0 && left > 0; --pieces, --left) add(word);
    }
  }
  add(-1);
  return tokens;
}

TEST(Chunks, WindowsFitAndOverlapAndEveryTokenGetsItsOwnOutput) {
  std::mt19937 random(3);
  for (int trial = 0; trial < 500; ++trial) {
    const std::size_t limit = 10 + random() % 40;
    const int length = static_cast<int>(4 + random() % 200);
    const std::array<std::vector<int>, 3> shapes = {{{length}, {3, length}, {length, 3}}};
    const Chunks chunks(framed(shapes.at(trial % 3), trial % 2 == 0 ? 2 : 60, random), limit);
    std::vector<std::vector<float>> outputs;
    std::size_t run = 0;
    for (std::size_t index = 0; index < chunks.count(); ++index) {
      const std::vector<Token> window = chunks.window(index);
      ASSERT_LE(window.size(), limit);
      ASSERT_EQ(window.front().id, 0);
      ASSERT_EQ(window.back().id, chunks.tokens().back().id);
      run += window.size();
      std::vector<float>& ids = outputs.emplace_back(limit, -1);
      std::ranges::transform(window, ids.begin(), &Token::id);
    }
    const std::vector<float> merged = chunks.by_token(outputs, 1);
    ASSERT_EQ(merged.size(), chunks.tokens().size());
    for (std::size_t place = 0; place < merged.size(); ++place) ASSERT_EQ(merged[place], place);
    ASSERT_EQ(chunks.count() == 1, chunks.tokens().size() <= limit);
    const std::size_t others = chunks.tokens().size() - length;
    ASSERT_GE(run, length + chunks.count() * others + (chunks.count() - 1) * ((limit - others) / 4));
    ASSERT_NEAR(chunks.mean(std::vector(chunks.count(), std::vector{2.0F}))[0], 2, 1e-4);
  }
}

TEST(Chunks, APairOfTwoLongTextsIsRefused) {
  std::mt19937 random(3);
  EXPECT_THAT(
      [&] {
        Chunks(framed({30, 40}, 1, random), 32);
      },
      test::fails_with(ErrorKind::bad_input, "longer text of a pair"));
}

TEST(Comparison, CountsLabelsOrdersAndCosines) {
  using Row = std::vector<float>;
  Comparison tags(Task::tag, 2);
  tags.add(0, Row{1, 0, 0, 1}, Row{1, 0, 0, 1.25});
  tags.add(1, Row{1, 0}, Row{0, 0.5});
  EXPECT_EQ(tags.compared(), 3);
  EXPECT_EQ(tags.agreed(), 2);
  EXPECT_THAT(tags.differing_records(), ElementsAre(1));
  EXPECT_EQ(tags.worst_error(), 1);
  EXPECT_EQ(tags.worst_record(), 1);
  EXPECT_DOUBLE_EQ(tags.mean_error(), 1.75 / 6);

  Comparison scores(Task::classify, 1);
  for (const auto& [secure, reference] : {std::pair{1.0F, 1.0F}, {3, 2}, {2, 3}})
    scores.add(0, Row{secure}, Row{reference});
  EXPECT_EQ(scores.compared(), 3);
  EXPECT_EQ(scores.agreed(), 2);

  Comparison embeddings(Task::embed, 2);
  embeddings.add(0, Row{2, 0}, Row{1, 0});
  embeddings.add(1, Row{3, 4}, Row{1, 0});
  EXPECT_EQ(embeddings.agreed(), 1);
  EXPECT_THAT(embeddings.least_cosine(), testing::Optional(testing::DoubleEq(0.6)));
}

}  // namespace
}  // namespace tercet
