#include "tests/client/command_test.h"

namespace tercet::test {
namespace {

using PrivacyCommand = CommandTest;

TEST_F(PrivacyCommand, CalibratesWithEveryDigitInJsonAndRoundsUpInText) {
  const Words calibrate = {"privacy", "calibrate", "--epsilon", "1", "--delta", "1e-5"};
  EXPECT_NEAR(results(calibrate + Words{"--sensitivity", "2"}).at(0).at("sigma").get<double>(),
              2 * 3.730631635, 1e-8);
  EXPECT_EQ(tercet(calibrate).out, "sigma 3.73064\n");
  EXPECT_THAT(tercet({"privacy", "compose", "--delta", "1e-30", "--mechanisms",
                      R"({"type": "laplace", "scale": 1, "sensitivity": 1.1300000000000001})"})
                  .out,
              testing::EndsWith(" 1.13001\n"));
}

TEST_F(PrivacyCommand, ComposesFromAnArgumentOrAFile) {
  const std::string list = R"([{"type": "gaussian", "sigma": 3.730631635, "count": 1e1}])";
  for (const std::string& given :
       {list, folder.write("uses.json", "\xEF\xBB\xBF" + list + "\r\n").string()}) {
    const json found = results({"privacy", "compose", "--delta", "1e-5", "--mechanisms", given}).at(0);
    EXPECT_NEAR(found.at("pld").get<double>(), 3.61859157, 1e-7);
    EXPECT_NEAR(found.at("rdp").get<double>(), 3.91465214, 1e-7);
    EXPECT_NEAR(found.at("basic").get<double>(), 11.4361278, 1e-6);
  }
}

TEST_F(PrivacyCommand, NamesWhatIsWrong) {
  const auto refuses = [&](const std::string& list, const std::string& text) {
    expect_failure(2, {"privacy", "compose", "--delta", "1e-5", "--mechanisms", list}, text);
  };
  refuses(R"([{"type": "gaussian", "sigma": 2, "counts": 50}])", R"(mechanism 1: unknown field "counts")");
  refuses(R"([{"type": "poisson_gaussian", "sigma": 2}])", R"(needs a number "q")");
  refuses(R"([{"type": "gaussian", "sigma": 2, "count": 1e30}])", "the count is 1e+30");
  refuses(R"([{"type": "gaussian", "sigma": 2, "count": 2.5}])", "whole number");
  refuses(R"([{"type": "gaussian", "sigma": 2, "count": 1000, "count": 1}])", R"("count" twice)");
  refuses(folder.write("long.json", std::string(2 << 20, ' ') + "[]"), "over a mebibyte");
  refuses(folder.path(), "neither a JSON list nor a file");
  refuses(R"([{"type": "cauchy"}])", R"(unknown mechanism "cauchy")");
  refuses(R"([{"type": "gaussian", "sigma": NaN}])", "--mechanisms");
  expect_failure(2, {"privacy", "calibrate", "--epsilon", "nan", "--delta", "1e-5"}, "--epsilon");
  expect_failure(2, {"privacy", "calibrate", "--epsilon", "1"}, "--delta");
}

}  // namespace
}  // namespace tercet::test
