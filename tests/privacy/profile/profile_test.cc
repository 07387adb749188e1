#include <cmath>
#include <numeric>

#include "models/model.h"
#include "privacy/profile/profile_fit.h"
#include "runtime/profile/profile_file.h"
#include "tests/client/command_test.h"
#include "tests/support/errors.h"

namespace tercet::test {
namespace {

using privacy::Clipping;
using privacy::make_clipping;
using privacy::Structure;
using privacy::VectorProfile;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pointwise;

constexpr std::array kStructures = {Structure::gaussian, Structure::low_rank, Structure::sparse,
                                    Structure::attention_aware, Structure::block};

double length(const std::vector<double>& values) {
  return std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0));
}

/// The third value varies most, and the second not at all.
VectorProfile small_profile() {
  const std::vector<double> results = {1, 5, 4, 2, -1, 5, 4, -2, 1, 5, -4, -2, -1, 5, -4, 2};
  return privacy::fit_profile(results, 4, {.heads = 2});
}

TEST(Clipping, SpendsTheWholeClipOnAnyWidthWithoutAProfile) {
  for (const std::size_t width : {1, 2, 3, 19, 384}) {
    for (const Structure structure : kStructures) {
      EXPECT_EQ(privacy::parse_structure(privacy::structure_name(structure)), structure);
      const Clipping clipping =
          make_clipping({.structure = structure, .clip = 3, .heads = 12}, width, nullptr);
      EXPECT_NEAR(length(clipping.clips), 3, 1e-12);
      EXPECT_EQ(width % clipping.clips.size(), 0);
      EXPECT_EQ(length(clipping.weights) > 0, structure == Structure::sparse);
      EXPECT_EQ(length(clipping.basis) > 0, structure == Structure::low_rank);
    }
  }
  EXPECT_THAT(make_clipping({Structure::sparse, 1, 2}, 5, nullptr).weights, ElementsAre(1, 0, 1, 0, 0));
}

TEST(Clipping, DropsTheCommonShiftOfLogitsFirst) {
  const double half = std::sqrt(1.0 / 2);
  const double sixth = std::sqrt(1.0 / 6);
  const double third = std::sqrt(1.0 / 3);
  EXPECT_THAT(make_clipping({Structure::low_rank, 1}, 2, nullptr).basis,
              Pointwise(DoubleNear(1e-9), {half, -half}));
  EXPECT_THAT(make_clipping({Structure::low_rank, 1, 3}, 3, nullptr).basis,
              Pointwise(DoubleNear(1e-9), {half, 0.0, -half, sixth, -2 * sixth, sixth, third, third, third}));
}

TEST(Clipping, TakesEachStructureFromAProfile) {
  const VectorProfile profile = small_profile();
  const auto made = [&](const privacy::StructureOptions& options) {
    return make_clipping(options, 4, &profile);
  };
  EXPECT_EQ(made({}), (Clipping{.clips = {std::sqrt(21)}, .centre = {0, 5, 0, 0}}));
  EXPECT_THAT(made({Structure::low_rank}).basis, ElementsAre(0, 0, 1, 0));
  EXPECT_THAT(made({Structure::low_rank, {}, 2}).clips, ElementsAre(std::sqrt(20)));
  EXPECT_THAT(made({Structure::sparse, {}, 2}).weights, ElementsAre(0, 0, 1, 1));
  EXPECT_THAT(made({Structure::block}).clips, ElementsAre(1, std::sqrt(20)));
  EXPECT_THAT(made({Structure::block, 2 * std::sqrt(21)}).clips,
              Pointwise(DoubleNear(1e-12), {2.0, std::sqrt(80)}));

  const Clipping weighted = made({Structure::attention_aware});
  EXPECT_NEAR(weighted.weights[2], 2 * weighted.weights[0], 1e-8);
  EXPECT_GT(weighted.weights[1], 0);
  EXPECT_NEAR(weighted.clips[0] * length(weighted.weights), 7, 0.01);
}

TEST(Clipping, NamesWhatIsWrong) {
  const VectorProfile profile = small_profile();
  const auto refused = [](const std::string& text) { return fails_with(ErrorKind::bad_input, text); };
  EXPECT_THAT([] { privacy::parse_structure("laplace"); }, refused("Choose gaussian, low-rank"));
  EXPECT_THAT([] { make_clipping({}, 2, nullptr); }, refused("Give option `clip`"));
  EXPECT_THAT([] { make_clipping({.clip = NAN}, 2, nullptr); }, refused("`clip` must be"));
  EXPECT_THAT([] { make_clipping({Structure::block, 1, 1}, 2, nullptr); }, refused("keeps every value"));
  EXPECT_THAT([] { make_clipping({Structure::sparse, 1, 3}, 2, nullptr); }, refused("from 1 to 2"));
  EXPECT_THAT([&] { make_clipping({Structure::low_rank, 1, 4}, 4, &profile); }, refused("from 1 to 3"));
  EXPECT_THAT([&] { make_clipping({}, 5, &profile); }, refused("this one has 5"));
}

TEST(ProfileFile, RefusesEveryDamagedField) {
  const Profile profile = {
      .model = "m", .shape = "s", .records = 4, .quantile = 0.9, .logits = small_profile()};
  const json good = json::parse(profile_to_json(profile));
  EXPECT_EQ(profile_from_json("\xEF\xBB\xBF" + good.dump(2), "p.json"), profile);
  const auto expect_refused = [&](const std::string& path, const json& value, const std::string& text) {
    json bad = good;
    bad[json::json_pointer(path)] = value;
    EXPECT_THAT([&] { profile_from_json(bad.dump(), "p.json"); }, fails_with(ErrorKind::bad_input, text))
        << path;
  };
  for (const auto& field : good.at("logits").items()) {
    for (const json& value : json::parse(R"([null, "1", -1, 0, [], [-1, -1, -1]])"))
      expect_refused("/logits/" + field.key(), value, "\"logits\" in p.json is damaged");
  }
  expect_refused("/logits/basis/0", 0.5, "orthonormal");
  expect_refused("/logits/order/0", 4, "each value once");
  expect_refused("/logits", 1, "has no \"width\"");
  expect_refused("/version", 2, "Upgrade Tercet");
  expect_refused("", json::array(), "p.json is not a profile");
}

class ProfileCommand : public CommandTest {
 protected:
  static std::string tiny(const std::string& name) { return source_folder() / "tests/data/tiny" / name; }

  Words profile_of(const std::string& name) {
    return Words{"privacy", "profile", "--model", tiny(name)} + reference.at(name).at("texts").get<Words>();
  }

  void expect_heads(const json& found, const std::string& name) {
    const json& expected = reference.at(name).at("heads");
    ASSERT_EQ(found.at("heads").size(), expected.size());
    for (std::size_t i = 0; i < expected.size(); ++i) {
      const json& head = found.at("heads")[i];
      EXPECT_EQ(head.at("layer"), expected[i].at("layer"));
      EXPECT_EQ(head.at("head"), expected[i].at("head"));
      for (const char* part : {"query", "key", "value", "output"}) {
        const std::vector<double> norms = numbers(expected[i].at(part));
        EXPECT_NEAR(head.at(part).at("median").get<double>() / norms[0], 1, 0.0021) << i << part;
        EXPECT_NEAR(head.at(part).at("p99").get<double>() / norms[1], 1, 0.0021) << i << part;
        EXPECT_NEAR(head.at(part).at("max").get<double>() / norms[2], 1, 0.0001) << i << part;
      }
    }
  }

  json reference = read_json(source_folder() / "tests/data/reference/profile.json");
  std::string output = folder.path() / "profile.json";
};

TEST_F(ProfileCommand, AgreesWithTransformersOnAnEncoder) {
  expect_heads(results(profile_of("bert-classifier") + Words{"--output", output}).at(0), "bert-classifier");
  EXPECT_THAT(last_messages, testing::AllOf(HasSubstr("only public text"), HasSubstr("no bound")));
  const json written = read_json(output);
  for (const char* result : {"logits", "embedding"}) {
    for (const auto& field : reference.at("bert-classifier").at(result).items()) {
      const json& stored = written.at(result).at(field.key());
      std::vector<double> found = stored.is_array() ? numbers(stored) : std::vector{stored.get<double>()};
      found.resize(field.value().size());
      EXPECT_THAT(found, Pointwise(DoubleNear(1e-4), numbers(field.value()))) << result << ' ' << field.key();
    }
  }

  const Profile profile = read_profile(output);
  EXPECT_EQ(profile.of(read_card(tiny("bert-classifier")), Task::classify).width, 3);
  EXPECT_THAT([&] { (void)profile.of(read_card(tiny("roberta-classifier")), Task::classify); },
              fails_with(ErrorKind::bad_input, "this model differs"));
}

TEST_F(ProfileCommand, AgreesWithTransformersOnADecoderWhoseHeadsShareKeys) {
  expect_heads(results(profile_of("llama3")).at(0), "llama3");
  expect_failure(2, profile_of("llama3") + Words{"--output", output}, "noise is for encoders");
}

TEST_F(ProfileCommand, ShowsEveryHeadInATableAndAPlot) {
  const std::string plot = folder.path() / "heads.svg";
  const Outcome outcome = tercet(profile_of("bert-classifier") + Words{std::string(99, '.'), "--plot", plot});
  EXPECT_THAT(outcome.err, HasSubstr("cut 1 of 25 records to 64 tokens"));
  EXPECT_THAT(outcome.out, testing::ContainsRegex("\n1 +1( +[0-9.]+){12}\n"));
  EXPECT_THAT(outcome.out, testing::ContainsRegex("\nembedding +block +32 .* in 2 blocks\n"));
  EXPECT_THAT(read_file(plot), testing::AllOf(HasSubstr("layer 1, head 1"), testing::EndsWith("</svg>\n")));
}

TEST_F(ProfileCommand, LosesNothingToASlip) {
  const std::string input = folder.write("same.txt", "good\ngood\n");
  const Words command = {"privacy", "profile", "--model", tiny("bert-classifier"), "--input", input};
  expect_failure(2, command + Words{"--output", input}, "must be different files");
  expect_failure(2, command + Words{"--output", output + "/missing"}, "cannot write");
  expect_failure(2, command + Words{"--plot", output}, "ends in .svg");
  expect_failure(2, command + Words{"--quantile", "90"}, "--quantile");
  expect_failure(2, command + Words{"--output", folder.write("old.json", "kept")}, "needs different texts");
  EXPECT_EQ(read_file(input), "good\ngood\n");
  EXPECT_EQ(read_file(folder.path() / "old.json"), "kept");
}

// The scores are worked out in cleartext, so they also check the parties' answers.
TEST_F(ProfileCommand, UtilityIsWholeWithoutNoiseAndLostInMuch) {
  const auto measure = [&](const std::string& model) {
    const Words command = {"bench",    "utility", "--model", model,      "--epsilon",
                           "0.01,1e6", "--clip",  "8",       "--repeat", "1"};
    std::map<std::string, std::vector<double>> means;
    for (const json& row : results(command + reference.at("bert-classifier").at("texts").get<Words>())) {
      std::string name;
      for (const char* key : {"release", "noise", "clipping", "measure"})
        name += row.at(key).get<std::string>() + '/';
      means[name].push_back(row.at("mean"));
    }
    return means;
  };
  using testing::_;
  using testing::Ge;
  using testing::Gt;
  using testing::Lt;
  const auto classifier = measure(tiny("bert-classifier"));
  EXPECT_THAT(classifier.at("label/randomised response//accuracy/"), ElementsAre(_, 100));
  EXPECT_THAT(classifier.at("logits/gaussian/profiled/accuracy/"), ElementsAre(_, Ge(75)));
  EXPECT_THAT(classifier.at("state/last layer//accuracy/"), ElementsAre(_, Ge(75)));
  EXPECT_THAT(classifier.at("labels/gaussian//error of a count/"), ElementsAre(Gt(100), Lt(0.01)));

  const auto embedder = measure(tiny("bert-tagger"));
  EXPECT_THAT(embedder.at("embedding/gaussian/uniform/cosine/"), ElementsAre(Lt(0.5), Gt(0.99)));
  EXPECT_THAT(embedder.at("mean/gaussian/uniform/error/"), ElementsAre(Gt(100), Lt(0.05)));
  EXPECT_THAT(embedder.at("attention/gaussian/uniform/cosine/"), ElementsAre(Lt(0.9), Gt(0.99)));
  EXPECT_THAT(embedder.at("terms/gaussian//found of the top 20/"), ElementsAre(Lt(14), 16));

  const Words labelled = {
      "bench",          "utility",
      "--model",        tiny("bert-classifier"),
      "--label-column", "label",
      "--input",        folder.write("few.csv", "text,label\na,0\nb,positive\nc,2\nd,3\n")};
  expect_failure(2, labelled, "row 5: the label is none of");
}

}  // namespace
}  // namespace tercet::test
