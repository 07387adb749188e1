#include "client/encode/entities.h"

#include <gmock/gmock.h>

#include <cmath>

#include "client/encode/scores.h"

namespace tercet {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::FloatNear;

struct Labelled {
  std::size_t start;
  std::size_t end;
  int word;
  std::string label;
  float probability;
};

auto near(float value) {
  return FloatNear(value, 1e-5F);
}

std::vector<sdk::Entity> merge(std::string_view text, const std::vector<Labelled>& pieces, Words words) {
  const std::vector<std::string> labels = {"O", "B-PER", "I-PER", "B-LOC", "I-LOC", "DATE"};
  std::vector<Token> tokens;
  std::vector<float> logits;
  for (const Labelled& piece : pieces) {
    tokens.push_back({.start = piece.start, .end = piece.end, .word = piece.word});
    for (const std::string& label : labels) {
      logits.push_back(std::log(label == piece.label ? piece.probability : (1 - piece.probability) / 5));
    }
  }
  return find_entities(text, tokens, logits, labels, words);
}

TEST(Entities, InsideLabelsContinueAndBeginLabelsSplit) {
  const std::vector<Labelled> pieces = {{0, 0, -1, "B-LOC", 0.9F}, {0, 3, 0, "B-PER", 0.9F},
                                        {4, 6, 1, "I-PER", 0.7F},  {7, 9, 2, "B-PER", 0.6F},
                                        {10, 11, 3, "O", 0.9F},    {12, 16, 4, "I-LOC", 0.5F},
                                        {17, 18, 5, "DATE", 0.5F}, {19, 22, 6, "DATE", 0.7F}};
  EXPECT_THAT(
      merge("Zoë Wu Bo à Åmål 1 May", pieces, Words::none),
      ElementsAre(FieldsAre("PER", near(0.8F), 0, 6, "Zoë Wu"), FieldsAre("PER", near(0.6F), 7, 9, "Bo"),
                  FieldsAre("LOC", near(0.5F), 12, 16, "Åmål"),
                  FieldsAre("DATE", near(0.6F), 17, 22, "1 May")));
}

TEST(Entities, FirstGivesAWordTheLabelOfItsFirstToken) {
  const std::vector<Labelled> pieces = {
      {0, 2, 0, "B-PER", 0.9F}, {2, 5, 0, "B-LOC", 0.5F}, {5, 7, 0, "O", 0.5F}};
  EXPECT_THAT(merge("Okonkwo", pieces, Words::none), ElementsAre(FieldsAre("PER", near(0.9F), 0, 2, "Ok"),
                                                                 FieldsAre("LOC", near(0.5F), 2, 5, "onk")));
  EXPECT_THAT(merge("Okonkwo", pieces, Words::marked),
              ElementsAre(FieldsAre("PER", near(0.9F), 0, 7, "Okonkwo")));
}

TEST(Entities, WithoutMarksAWordGoesOnToTheNextSpace) {
  const std::vector<Labelled> pieces = {
      {0, 2, 0, "B-PER", 0.9F}, {2, 3, 1, "O", 0.5F}, {3, 8, 2, "B-PER", 0.5F}, {9, 13, 3, "B-LOC", 0.6F}};
  EXPECT_THAT(merge("Mc-Ewan, Åmål", pieces, Words::spaced),
              ElementsAre(FieldsAre("PER", near(0.9F), 0, 8, "Mc-Ewan,"),
                          FieldsAre("LOC", near(0.6F), 9, 13, "Åmål")));
}

TEST(Scores, FollowTheCardAndSurviveLargeLogits) {
  const std::vector<float> logits = {std::log(3.0F), 0, -200};
  EXPECT_THAT(to_scores(logits, Scoring::softmax), ElementsAre(near(0.75F), near(0.25F), near(0)));
  EXPECT_THAT(to_scores(logits, Scoring::sigmoid), ElementsAre(near(0.75F), near(0.5F), near(0)));
  EXPECT_EQ(to_scores(logits, Scoring::identity), logits);
  EXPECT_THAT(to_scores(std::vector<float>{500, 500}, Scoring::softmax), ElementsAre(0.5F, 0.5F));
}

}  // namespace
}  // namespace tercet
