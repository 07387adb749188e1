#pragma once

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <sstream>

#include "core/files.h"
#include "tests/support/program.h"

namespace tercet::test {

using nlohmann::json;
using Words = std::vector<std::string>;

inline Words operator+(Words left, const Words& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

inline json read_json(const std::filesystem::path& file) {
  return json::parse(read_file(file));
}

inline std::vector<double> numbers(const json& list) {
  return list.get<std::vector<double>>();
}

/// One JSON object a line, which --input reads.
inline std::string to_json_lines(const json& records) {
  std::string lines;
  for (const json& record : records) lines += record.dump() + '\n';
  return lines;
}

/// Expects the greedy reply `found` to equal transformers', up to a step whose two best logits are within
/// `margin`. The reference goes on past stop tokens.
inline void expect_greedy(const json& found, const json& expected, double margin) {
  const json& ids = found.at("ids");
  EXPECT_EQ(found.at("prompt_tokens"), expected.at("prompt_ids").size());
  for (std::size_t step = 0; step < ids.size(); ++step) {
    if (expected.at("margins").at(step) < margin) return;
    ASSERT_EQ(ids[step], expected.at("ids").at(step)) << expected.at("prompt") << ", step " << step;
  }
  if (ids.size() < expected.at("ids").size()) {
    EXPECT_EQ(found.at("finish_reason"), "stop");
    EXPECT_THAT(expected.at("text").get<std::string>(),
                testing::StartsWith(found.at("text").get<std::string>() + "<|"));
  } else {
    EXPECT_EQ(found.at("finish_reason"), "length");
    EXPECT_EQ(found.at("text"), expected.at("text"));
  }
}

/// Runs `tercet` with a home of its own.
class CommandTest : public testing::Test {
 protected:
  Outcome tercet(const Words& arguments, ProgramOptions options = {}) {
    options.environment.push_back("TERCET_HOME=" + home().string());
    return Program("tercet", arguments, options).wait();
  }

  /// What a command prints with --json. Throws if the command fails.
  std::vector<json> results(const Words& arguments, const std::string& input = "") {
    const Outcome outcome = tercet(arguments + Words{"--json"}, {.input = input});
    if (outcome.code != 0) throw std::runtime_error(outcome.err);
    last_messages = outcome.err;
    std::vector<json> objects;
    std::istringstream lines(outcome.out);
    for (std::string line; std::getline(lines, line);) objects.push_back(json::parse(line));
    return objects;
  }

  /// results() of a decoder, without the costs, which depend on where it runs.
  std::vector<json> replies_to(const Words& arguments) {
    std::vector<json> replies = results(arguments);
    for (json& reply : replies) EXPECT_EQ(reply.erase("cost"), 1);
    return replies;
  }

  void expect_failure(int code, const Words& arguments, const std::string& message) {
    const Outcome outcome = tercet(arguments);
    EXPECT_EQ(outcome.code, code) << outcome.err;
    EXPECT_THAT(outcome.err, testing::HasSubstr(message));
  }

  [[nodiscard]] std::filesystem::path home() const { return folder.path() / "home"; }

  TemporaryFolder folder;
  std::string last_messages;
};

}  // namespace tercet::test
