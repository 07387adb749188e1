#include "tests/cluster/test_cluster.h"

#include <gmock/gmock.h>

#include <csignal>
#include <fstream>
#include <random>
#include <thread>

#include "runtime/encode/clear_model.h"

namespace tercet::test {

using namespace std::chrono_literals;

std::shared_ptr<const Model> tiny_model() {
  static const std::shared_ptr<const Model> model = [] {
    auto loaded = std::make_shared<Model>(load_model(source_folder() / "tests/data/tiny/bert-classifier"));
    prove_plan(*loaded);
    return loaded;
  }();
  return model;
}

TokenBatch random_batch(int records, int tokens, unsigned seed) {
  std::mt19937 random(seed);
  TokenBatch batch = {.records = records, .tokens = tokens};
  for (int record = 0; record < records; ++record) batch.lengths.push_back(tokens - record % tokens);
  batch.type_ids.resize(records * tokens);
  batch.ids.resize(records * tokens);
  for (std::int32_t& id : batch.ids)
    id = static_cast<std::int32_t>(random() % tiny_model()->card.config.vocabulary);
  return batch;
}

void expect_right_answer(const Cluster& cluster, unsigned seed) {
  const TokenBatch batch = random_batch(3, 7, seed);
  const std::vector<float> expected =
      ClearModel(tiny_model(), ClearEngine::floating).run(Task::classify, batch);
  EXPECT_THAT(cluster.run(cluster.open_model("tiny"), Task::classify, batch).outputs,
              testing::Pointwise(testing::FloatNear(0.05F), expected));
}

TestCluster::TestCluster(const std::string& limits, std::array<std::string, kParties> devices)
    : devices_(std::move(devices)) {
  for (const int party : {2, 0, 1}) {
    std::ofstream(config_file(party), std::ios::app) << "[limits]\n" << limits << '\n';
    start(party);
  }
  await_ready();
}

void TestCluster::start(int party) {
  processes_.at(party) = std::make_unique<PartyProcess>(
      std::vector<std::string>{"--config", config_file(party), "--device", devices_.at(party)}, log(party));
}

void TestCluster::await_ready() const {
  await_status([this] {
    for (const auto& process : processes_) {
      if (process->exit_code()) throw process->failure();
    }
  });
}

void TestCluster::signal(int party, int number) {
  ensure(!process(party).exit_code() && kill(process(party).id(), number) == 0, "the party has ended");
  while (number != SIGSTOP && number != SIGCONT && !process(party).exit_code())
    std::this_thread::sleep_for(2ms);
}

std::filesystem::path TestCluster::log(int party) const {
  return path(concat("party", party, ".log"));
}

void TestCluster::share() const {
  Cluster(path("owner.toml")).share_model("tiny", *tiny_model());
}

}  // namespace tercet::test
