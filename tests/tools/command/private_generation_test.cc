// generate, chat, perplexity and a decoder's benchmark through three processes.

#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "core/descriptor.h"
#include "tests/tools/command/trial_cluster.h"

namespace tercet::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

constexpr double kNearTie = 0.1;
constexpr double kPerplexityTolerance = 0.005;

/// A `tercet generate` with far more work than a test waits for, once it has written something.
class LongJob {
 public:
  LongJob(const Words& model, const fs::path& home) {
    std::array<int, 2> ends{};
    ensure(pipe2(ends.data(), O_CLOEXEC) == 0, "cannot make a pipe");
    output = Descriptor(ends[0]);
    std::string prompts;
    for (int count = 0; count < 5000; ++count) prompts += "a\n";
    program.emplace("tercet", Words{"generate", "--input", "-"} + model,
                    ProgramOptions{prompts, {"TERCET_HOME=" + home.string()}, ends[1]});
    close(ends[1]);
    char first = 0;
    EXPECT_EQ(read(output.get(), &first, 1), 1);
  }

  Descriptor output;
  std::optional<Program> program;
};

using LocalDecoder = TinyModelTest;

TEST_F(LocalDecoder, GivesTransformersTextAndSharesAGgufFileOnce) {
  const std::string file = copy_of("llama3.gguf");
  expect_reference_text("llama3", {"--local", "--model", file}, kNearTie, kPerplexityTolerance);
  EXPECT_THAT(last_messages, testing::Not(HasSubstr("proving")));

  fs::last_write_time(file, fs::last_write_time(file) - std::chrono::seconds(1));
  EXPECT_EQ(results({"chat", "--local", "--model", file, "--max-tokens", "2"}, "Hi\nWhy?\n").size(), 2);
  EXPECT_THAT(last_messages, HasSubstr("proving"));
  const std::vector<json> stored = results({"model", "list", "--local"});
  ASSERT_EQ(stored.size(), 1);
  EXPECT_THAT(stored[0].at("name").get<std::string>(), testing::StartsWith("llama3-"));
}

TEST_F(LocalDecoder, CtrlCAndAClosedPipeStopTheParties) {
  const auto expect_stopped = [&] {
    // The folder of a run is removed after its parties have ended.
    for (const auto& entry : fs::directory_iterator(home() / "local")) {
      EXPECT_FALSE(entry.path().filename().string().starts_with("run-"));
    }
  };
  std::signal(SIGINT, SIG_DFL);  // A test run in the background would hand on an ignored one.
  const Words model = {"--local", "--model", tiny("gpt2")};
  LongJob interrupted(model, home());
  interrupted.program->signal(SIGINT);
  const Outcome outcome = interrupted.program->wait();
  EXPECT_EQ(outcome.code, 128 + SIGINT);
  EXPECT_THAT(outcome.err, testing::Not(HasSubstr("error")));
  expect_stopped();

  LongJob unread(model, home());
  unread.output = Descriptor();
  EXPECT_EQ(unread.program->wait().code, 0);
  expect_stopped();
}

TEST_F(LocalDecoder, TheExampleRuns) {
  const Outcome outcome = Program("example-generate", {tiny("gpt2"), "Once upon a time"},
                                  {.environment = {"TERCET_HOME=" + home().string()}})
                              .wait();
  EXPECT_EQ(outcome.code, 0) << outcome.err;
  const json expected = read_json(tiny("gpt2") + "/expected.json").at("greedy").at(0);
  EXPECT_THAT(outcome.out, testing::StartsWith(expected.at("text")));
}

TEST_F(LocalDecoder, BenchCountsATokenForAModelItsPlanAndABatch) {
  const Words bench = {"bench", "model", "--tokens", "9", "--new-tokens", "4", "--repeat", "1"};
  const json real = results(bench + Words{"--model", tiny("qwen2.gguf")}).at(0);
  const json& step = real.at("per_token");
  EXPECT_EQ(real.at("checked"), true);
  EXPECT_GT(step.at("bytes"), step.at("online_bytes"));
  EXPECT_GT(real.at("bytes"), 4 * step.at("bytes").get<int>());
  EXPECT_LT(step.at("seconds"), real.at("seconds"));
  EXPECT_EQ(real.at("peak_host_bytes").size(), 3);

  const std::string plan =
      folder.write("plan.json", tercet({"model", "inspect", tiny("qwen2"), "--json"}).out);
  const json batch = results(bench + Words{"--plan", plan, "--batch", "16"}).at(0);
  EXPECT_EQ(batch.at("checked"), true);
  EXPECT_GT(batch.at("bytes"), real.at("bytes"));
  EXPECT_LE(batch.at("per_token").at("rounds"), step.at("rounds"));
}

class DecoderCluster : public TrialCluster {
 protected:
  void share_as_tiny(const std::string& name, const Words& more = {}) {
    results(Words{"model", "share", tiny(name), "--name", "tiny"} + admin + more);
  }

  /// Summed over the parties.
  int pages() {
    int sum = 0;
    for (const json& party : results(Words{"cluster", "status"} + admin))
      sum += party.at("cache").at("pages").get<int>();
    return sum;
  }

  const Words model = client + Words{"--model", "tiny"};
};

TEST_F(DecoderCluster, GivesTransformersTextAndRepeatsASeededSample) {
  for (const char* name : {"qwen2", "gpt2"}) {
    share_as_tiny(name, {"--tasks", "generate,score", "--replace"});
    expect_reference_text(name, model, kNearTie, kPerplexityTolerance);
  }
  // None of this seed's draws lies so near a boundary that rounding matters.
  const Words sample = {"generate", "Once upon a time", "--temperature", "2", "--top-k", "2", "--max-tokens",
                        "6"};
  const Words seeded = sample + Words{"--seed", "8"};
  const std::vector<json> expected = replies_to(seeded + Words{"--clear", "float", "--model", tiny("gpt2")});
  EXPECT_EQ(replies_to(seeded + model), expected);
  EXPECT_EQ(replies_to(seeded + model), expected);
  EXPECT_NE(replies_to(sample + model + Words{"--seed", "7"}), expected);

  // The parties are asked for 31 tokens, of which the context has room for 2.
  EXPECT_EQ(results(Words{"generate", std::string(126, 'z')} + model).at(0).at("ids").size(), 2);
}

TEST_F(DecoderCluster, WithholdsLogitsByDefault) {
  share_as_tiny("gpt2.gguf");
  EXPECT_EQ(results(Words{"generate", "a", "--max-tokens", "1"} + model).at(0).at("ids").size(), 1);
  expect_failure(2, Words{"perplexity", "a b"} + model, "its owner withheld");
}

TEST_F(DecoderCluster, AVanishedClientFreesItsPages) {
  share_as_tiny("gpt2");
  LongJob job(model, home());
  EXPECT_GT(pages(), 0);
  job.program.reset();
  for (int tries = 0; pages() > 0; ++tries) {
    ASSERT_LT(tries, 100) << "the pages were never freed";
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
}

}  // namespace
}  // namespace tercet::test
