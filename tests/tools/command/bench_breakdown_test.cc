#include <map>
#include <set>

#include "tests/tools/command/tiny_models.h"

namespace tercet::test {
namespace {

using testing::ContainsRegex;
using testing::IsSupersetOf;

using BenchBreakdown = CommandTest;

constexpr std::array kCounts = {"bytes", "online_bytes", "rounds"};

double sum(const json& list, const std::string& path) {
  double total = 0;
  for (const json& each : list) total += each.at(json::json_pointer("/" + path)).get<double>();
  return total;
}

/// The rows by name, once they have been found to add up.
std::map<std::string, json> checked_rows(const json& cost) {
  const json& rows = cost.at("operators");
  EXPECT_NEAR(sum(rows, "seconds") / cost.at("seconds").get<double>(), 1, 1e-4);
  for (const std::string field : kCounts) {
    EXPECT_EQ(sum(rows, field), cost.at(field)) << field;
    for (int party = 0; party < 3; ++party) {
      EXPECT_EQ(sum(rows, "parties/" + std::to_string(party) + "/" + field),
                cost.at("parties").at(party).at(field));
    }
  }
  std::map<std::string, json> named;
  for (const json& row : rows) {
    named[row.at("operator")] = row;
    if (row.at("operator") == "other") continue;
    EXPECT_EQ(sum(row.at("parties"), "bytes"), row.at("bytes"));
  }
  return named;
}

/// Checks the format's rules, and that the trace has every message. Returns its names.
std::set<std::string> checked_trace(const json& trace) {
  std::set<std::string> names;
  std::map<int, double> track_ends;
  std::map<std::string, std::vector<json>> sent;
  std::map<std::string, std::vector<json>> received;
  for (const json& event : trace.at("traceEvents")) {
    if (event.at("ph") == "M") continue;
    const std::string name = event.at("name");
    names.insert(name);
    EXPECT_EQ(event.at("ph"), "X");
    double& end = track_ends[event.at("tid")];
    EXPECT_GE(event.at("ts").get<double>() + 1e-4, end) << event;
    end = event.at("ts").get<double>() + event.at("dur").get<double>();
    const auto self = static_cast<char>('0' + event.at("pid").get<int>() / 10 - 1);
    if (event.at("cat") == "send") sent[{self, name.back()}].push_back(event);
    if (event.at("cat") == "receive") received[{name.back(), self}].push_back(event);
  }
  EXPECT_EQ(sent.size(), received.size());
  for (const auto& [link, sends] : sent) {
    EXPECT_EQ(sends.size(), received[link].size()) << link;
    for (std::size_t i = 0; i < sends.size(); ++i) {
      const json& arrival = received[link].at(i);
      EXPECT_EQ(sends[i].at("args").at("bytes"), arrival.at("args").at("bytes"));
      EXPECT_LE(sends[i].at("ts"), arrival.at("ts").get<double>() + arrival.at("dur").get<double>());
    }
  }
  return names;
}

TEST_F(BenchBreakdown, AnEncodersOperatorsAddUpAndAreTraced) {
  const std::string file = folder.path() / "trace.json";
  const Words bench = {"bench", "model", "--model", tiny(), "--tokens", "19", "--repeat", "2"};
  const json cost = results(bench + Words{"--trace", file}).at(0);
  const std::map<std::string, json> rows = checked_rows(cost);
  // Each party greets each other one with 128 bytes, and all else is in an operator.
  for (const json& party : rows.at("other").at("parties")) EXPECT_EQ(party.at("bytes"), 256);
  EXPECT_EQ(rows.at("other").at("rounds"), 3);
  const int layers = read_json(tiny() + "/config.json").at("num_hidden_layers");
  EXPECT_EQ(rows.at("attention").at("calls"), layers);
  EXPECT_EQ(rows.at("norm").at("calls"), 2 * layers + 1);

  const json trace = read_json(file);
  EXPECT_THAT(checked_trace(trace),
              IsSupersetOf({"attention", "ring GEMM", "keystream", "Sum", "upload", "download", "send to 1",
                            "receive from 2", "wait for backlog"}));
  double bytes = 0;
  for (const json& event : trace.at("traceEvents")) {
    if (event.value("cat", "") == "send") bytes += event.at("args").at("bytes").get<double>();
  }
  EXPECT_EQ(bytes, sum(cost.at("parties"), "bytes"));

  const json prepared = results(bench + Words{"--prepared"}).at(0);
  EXPECT_EQ(checked_rows(prepared).at("preparation").at("bytes"),
            prepared.at("bytes").get<int>() - prepared.at("online_bytes").get<int>());
  expect_failure(2, bench + Words{"--trace", folder.path() / "absent/trace.json"}, "cannot write the trace");
  expect_failure(2, bench + Words{"--trace", file, "--cut-layer", "0"}, "--cut-layer");
  expect_failure(2, bench + Words{"--trace", file, "--batch", "100000"}, "too large");
  EXPECT_EQ(read_json(file), trace);
}

TEST_F(BenchBreakdown, ADecodersOperatorsAddUpForTheRequestAndForAToken) {
  const std::string file = folder.path() / "trace.json";
  const json cost = results({"bench", "model", "--model", tiny("qwen2"), "--tokens", "5", "--new-tokens", "3",
                             "--batch", "2", "--repeat", "1", "--trace", file})
                        .at(0);
  const std::map<std::string, json> rows = checked_rows(cost);
  EXPECT_LT(rows.at("other").at("bytes"), cost.at("bytes").get<int>() / 100);
  const std::map<std::string, json> step = checked_rows(cost.at("per_token"));
  EXPECT_EQ(step.at("sample").at("calls"), 1);
  EXPECT_GT(step.at("sample").at("bytes"), 0);
  EXPECT_FALSE(step.contains("padding"));
  EXPECT_LT(step.at("other").at("rounds"), cost.at("per_token").at("rounds").get<int>() / 10);
  EXPECT_THAT(checked_trace(read_json(file)), IsSupersetOf({"sample", "rotate", "PagedScores"}));
}

TEST_F(BenchBreakdown, TheBaselineIsTheFloatEngineOnTheSameRequest) {
  const auto expect_multiple = [](const json& secure, const json& clear) {
    EXPECT_NEAR(clear.at("multiple").get<double>() * clear.at("seconds").get<double>(), secure.at("seconds"),
                1e-6);
  };
  const Words bench = {"bench", "model", "--baseline", "--device", "cpu", "--tokens", "5", "--repeat", "1"};
  const Words decoder = bench + Words{"--model", tiny("qwen2"), "--new-tokens", "3"};
  const json cost = results(decoder).at(0);
  EXPECT_EQ(cost.at("baseline").at("device"), "cpu");
  expect_multiple(cost, cost.at("baseline"));
  expect_multiple(cost.at("per_token"), cost.at("baseline").at("per_token"));
  EXPECT_THAT(tercet(bench + Words{"--model", tiny()}).out,
              ContainsRegex("in float +on cpu: .* times as long"));
  expect_failure(2, decoder + Words{"--batch", "2"}, "unfair");
}

TEST_F(BenchBreakdown, OpTimesEachOperationAlone) {
  const Words sizes = {"--width", "24", "--hidden-width", "19",  "--heads",  "3",
                       "--top-k", "3",  "--vocabulary",   "111", "--repeat", "1"};
  std::map<std::string, json> rows;
  for (const json& row : results(Words{"bench", "op", "--tokens", "8"} + sizes)) {
    rows[row.at("operator")] = row;
    EXPECT_EQ(sum(row.at("parties"), "bytes"), row.at("bytes"));
  }
  EXPECT_EQ(rows.size(), 13);
  EXPECT_EQ(rows.at("attention").at("shape"), "1x3x8x8");
  EXPECT_GT(rows.at("sample").at("rounds"), rows.at("greedy").at("rounds"));

  const json twice =
      results(Words{"bench", "op", "gelu", "--tokens", "8", "--batch", "2", "--link", "400,4"} + sizes).at(0);
  EXPECT_EQ(twice.at("bytes"), 2 * rows.at("gelu").at("bytes").get<int>());
  EXPECT_GE(twice.at("seconds"), twice.at("rounds").get<int>() * 0.002);
  EXPECT_THAT(tercet(Words{"bench", "op", "norm", "--tokens", "2"} + sizes).out,
              ContainsRegex("\nnorm 2x24 +1 "));

  expect_failure(2, {"bench", "op", "softplus"}, "Choose among embed, linear");
  expect_failure(2, {"bench", "op", "attention", "--heads", "7"}, "7 heads");
  expect_failure(2, {"bench", "op", "top-k", "--vocabulary", "40"}, "--top-k");
  expect_failure(2, {"bench", "op", "embed", "--vocabulary", "1000000"}, "smaller");
  expect_failure(2, {"bench", "op", "--tokens", "2000000000"}, "2000000000");
}

}  // namespace
}  // namespace tercet::test
