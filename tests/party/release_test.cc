#include <atomic>
#include <fstream>
#include <future>
#include <numeric>
#include <random>
#include <set>
#include <thread>

#include "runtime/encode/clear_model.h"
#include "tests/party/privacy_cluster.h"
#include "tests/party/tiny_decoder.h"

namespace tercet::test {
namespace {

namespace fs = std::filesystem;
using privacy::Statistic;
using testing::ElementsAre;

constexpr privacy::Promise kOne = {1, 1e-5};
constexpr privacy::Promise kThree = {3, 1e-5};

// The analytic Gaussian mechanism needs these sigmas for those promises, at sensitivity 1.
constexpr double kSigmaForOne = 3.7306;
constexpr double kSigmaForThree = 1.3906;
constexpr int kOnesInThree = static_cast<int>(kSigmaForOne * kSigmaForOne / kSigmaForThree / kSigmaForThree);

double length(const std::vector<double>& values) {
  return std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0));
}

using Releases = PrivacyCluster;

TEST_F(Releases, NoiseHasItsVarianceFillsTheLowBitsAndNeverRepeats) {
  create();
  add(contributor, {5});
  std::vector<std::vector<double>> noises;
  const double stated = std::sqrt(3 * 2) * kSigmaForOne;  // Three pairs' samples, at sensitivity √2.
  const auto release_some = [&] {
    for (int count = 0; count < 8; ++count) {
      privacy::Answer answer = terms(kOne).answer;
      EXPECT_NEAR(answer.noise_std, stated, 0.01);
      answer.values.at(5) -= 1;
      noises.push_back(answer.values);
    }
  };
  const auto roll_back = [&](int party) {
    fs::remove_all(data(party));
    fs::copy(parties.path(concat("backup", party)), data(party), fs::copy_options::recursive);
  };
  restart([&] {
    for (int party = 0; party < kParties; ++party)
      fs::copy(data(party), parties.path(concat("backup", party)), fs::copy_options::recursive);
  });
  release_some();
  restart([&] { roll_back(0); });
  release_some();
  EXPECT_EQ(analyst.open_collection("notes").spending.releases, 16);  // The others told party 0.
  restart([&] {
    for (int party = 0; party < kParties; ++party) roll_back(party);
  });
  release_some();

  // Each bound is six standard errors or more.
  std::vector<double> all;
  for (const std::vector<double>& noise : noises) {
    all.insert(all.end(), noise.begin(), noise.end());
    for (const std::vector<double>* earlier = noises.data(); earlier != &noise; ++earlier) {
      int equal = 0;
      for (std::size_t i = 0; i < noise.size(); ++i) equal += noise[i] == (*earlier)[i] ? 1 : 0;
      EXPECT_LT(equal, 3);
    }
  }
  const auto count = static_cast<double>(all.size());
  EXPECT_NEAR(length(all) / std::sqrt(count) / stated, 1, 6 / std::sqrt(2 * count));
  EXPECT_NEAR(std::accumulate(all.begin(), all.end(), 0.0) / count / stated, 0, 6 / std::sqrt(count));
  for (int bit = 0; bit < privacy::kGridFraction; ++bit) {
    const auto is_set = [&](double value) {
      return (std::llround(std::ldexp(value, privacy::kGridFraction)) >> bit & 1) != 0;
    };
    EXPECT_NEAR(std::ranges::count_if(all, is_set) / count, 0.5, 3 / std::sqrt(count)) << bit;
  }
}

TEST_F(Releases, ARequestIdIsPaidForOnceAndASpentBudgetIsRefused) {
  create(kOne);
  add(contributor, {5});
  const NoisedResult first = terms(kOne, "march");
  add(contributor, {6});
  restart();
  const NoisedResult again = terms(kOne, "march");
  EXPECT_TRUE(again.repeated && !first.repeated);
  EXPECT_EQ(again.answer.values, first.answer.values);
  EXPECT_EQ(again.records, 1);
  EXPECT_EQ(again.spending.charge, first.spending.charge);
  EXPECT_THAT([&] { terms({0.5, 1e-5}, "march"); }, bad_input("other parameters"));
  EXPECT_THAT([&] { terms({0.01, 1e-5}); }, refused("budget"));
}

TEST_F(Releases, TwentyAtOnceNeverOverspendWhilePartiesAreKilled) {
  const unsigned seed = std::random_device()();
  SCOPED_TRACE(seed);
  std::mt19937 random(seed);
  for (int round = 0; round < (full_run() ? 20 : 1); ++round) {
    create(kThree);
    add(contributor, {5});
    std::set<std::vector<double>> answers;
    std::mutex mutex;
    std::atomic<int> ended = 0;
    // Half of them retry under one request id, and half as new releases.
    const auto attempt = [&](int index) {
      try {
        const NoisedResult result = terms(kOne, index % 2 == 0 ? concat(index) : "");
        const std::lock_guard lock(mutex);
        answers.insert(result.answer.values);
      } catch (const Error& error) {
        EXPECT_THAT(error.kind(), testing::AnyOf(ErrorKind::unavailable, ErrorKind::refused)) << error.what();
      }
      ++ended;
      ended.notify_all();
    };
    for (int kills = 4; kills >= 0; --kills) {
      const int victim = static_cast<int>(random() % kParties);
      ended = 0;
      {
        std::vector<std::jthread> analysts;
        analysts.reserve(20);
        for (int index = 0; index < 20; ++index) analysts.emplace_back(attempt, index);
        if (kills == 0) break;
        ended.wait(0);  // The rest are under way, however slow the machine is.
        std::this_thread::sleep_for(std::chrono::microseconds(random() % 30'000));
        parties.signal(victim, SIGKILL);
      }
      parties.start(victim);
      parties.await_ready();
    }
    EXPECT_THAT([&] { terms(kOne); }, refused("budget"));
    const privacy::Spending spending = analyst.open_collection("notes").spending;
    EXPECT_EQ(spending.releases, kOnesInThree);
    EXPECT_LE(answers.size(), kOnesInThree);
    EXPECT_FALSE(answers.empty());
    owner.delete_collection("notes");
  }
}

TEST_F(Releases, AnAnalystGetsNoShareFromDifferentOrUnsoundRequests) {
  const RemoteCollection other = owner.create_collection({"other", "tiny", kVast, {kTokens, true}});
  create(kThree);
  add(contributor, {5});
  using Requests = std::array<v1::ReleaseRequest, kParties>;
  const auto expect_nothing = [&](ErrorKind kind, const char* text, int edited,
                                  const std::function<void(v1::ReleaseRequest&)>& edit) {
    v1::ReleaseRequest request;
    *request.mutable_call() = new_call();
    *request.mutable_query() = to_message(privacy::Query{.statistic = Statistic::labels, .promise = kOne});
    Requests requests = {request, request, request};
    for (int party = 0; party < kParties; ++party) {
      if (edited == party || edited == kParties) edit(requests.at(party));
    }
    expect_no_reply(send("analyst", kReleaseMethod, requests), kind, text);
  };
  const auto epsilon = [](double value) {
    return
        [=](v1::ReleaseRequest& request) { request.mutable_query()->mutable_promise()->set_epsilon(value); };
  };
  const auto statistic = [](const char* name) {
    return [=](v1::ReleaseRequest& request) { request.mutable_query()->set_statistic(name); };
  };
  for (int party = 0; party < kParties; ++party) {
    const auto differ = [&](const auto& edit) {
      expect_nothing(ErrorKind::cheating, "different", party, edit);
    };
    differ(epsilon(2));
    differ(statistic("terms"));
    differ([](v1::ReleaseRequest& request) { request.set_request_id("mine"); });
    differ([&](v1::ReleaseRequest& request) {
      request.mutable_call()->set_name("other");
      request.mutable_call()->set_id(other.id);
    });
  }
  for (const double value : {0.0, -1.0, double{NAN}, double{INFINITY}}) {
    expect_nothing(ErrorKind::bad_input, "epsilon", kParties, epsilon(value));
  }
  expect_nothing(ErrorKind::refused, "budget", kParties, epsilon(1000));
  for (const char* name : {"vector", "label", "state"}) {
    expect_nothing(ErrorKind::bad_input, "nothing of one record", kParties, statistic(name));
  }
  expect_nothing(ErrorKind::bad_input, "unknown statistic", kParties, statistic(""));
  EXPECT_EQ(analyst.open_collection("notes").spending.releases, 0);
}

TEST_F(Releases, AnOutsizedRecordMovesAResultByNoMoreThanTheClip) {
  create();
  std::mt19937_64 random(1);
  const auto request_for = [&](const std::vector<std::uint64_t>& words) {
    const std::array<ReplicatedShare, kParties> shares = share_replicated(words);
    v1::AddRequest request;
    *request.mutable_call() = new_call();
    request.add_names()->set_id("keyed:odd.");
    std::array requests = {request, request, request};
    for (int party = 0; party < kParties; ++party)
      write_input({1, kTokens, shares.at(party)}, *requests.at(party).mutable_batch());
    return requests;
  };
  for (const int shift : {0, 30, 56}) {
    std::vector<std::uint64_t> words(2 * kTokens + 1);
    for (std::uint64_t& word : words) word = random() >> shift;
    auto inconsistent = request_for(words);
    inconsistent[0].mutable_batch()->mutable_input(1)->set_words(0, 7);
    expect_no_reply(send("contributor", kAddRecordsMethod, inconsistent), ErrorKind::cheating,
                    "inconsistent");

    // It is alone in the collection, so a result is all that it gives, and some faint noise.
    for (const auto& call : send("contributor", kAddRecordsMethod, request_for(words))) call->finish();
    for (const Statistic statistic : {Statistic::labels, Statistic::mean, Statistic::terms}) {
      const privacy::Query query = {
          .statistic = statistic, .promise = {1e5, 1e-5}, .clipping = {.clips = {1}}, .term_cap = 1};
      const privacy::Answer answer = analyst.release(notes, query, "").answer;
      EXPECT_LT(length(answer.values), 1 + answer.noise_std * (std::sqrt(answer.values.size()) + 6));
    }
    EXPECT_THAT(contributor.remove_records(notes, {"keyed:odd."}, {}), ElementsAre("keyed:odd."));
  }
}

class ModelPolicy : public PrivacyCluster {
 protected:
  ModelPolicy() : PrivacyCluster("max_running = 1") {}

  static NoisedResult noised(const Cluster& caller, const privacy::Promise& promise, int records = 1,
                             const std::string& request_id = {}) {
    return caller.run_noised(caller.open_model("tiny"), Task::classify, random_batch(records, kTokens, 0),
                             {.promise = promise, .clipping = {.clips = {10}}}, request_id);
  }
};

TEST_F(ModelPolicy, AllowsOnlyEnoughNoiseAndOutlastsTheModel) {
  const std::vector<float> logits =
      ClearModel(tiny_model(), ClearEngine::floating).run(Task::classify, random_batch(2, kTokens, 0));
  EXPECT_THAT(noised(client, kVast, 2).answer.values, testing::Pointwise(testing::DoubleNear(0.2), logits));

  EXPECT_THAT([&] { owner.set_policy("tiny", Policy{{-1, 1e-5}}); }, bad_input("epsilon"));
  owner.set_policy("tiny", Policy{kOne, kThree});
  owner.set_policy("decoder", Policy{kOne, kThree});
  owner.remove_model("tiny");
  restart();
  parties.share();
  owner.share_model("decoder", *tiny_decoder());
  EXPECT_EQ(client.policy("tiny").policy, (Policy{kOne, kThree}));
  EXPECT_THAT([&] { expect_right_answer(issue("admin", kAdminRole)); }, refused("--epsilon 1 --delta 1e-05"));
  EXPECT_THAT(
      [&] { client.generate(client.open_model("decoder"), random_prompt(3, 3), [](auto) { return true; }); },
      refused("only noised results"));
  EXPECT_THAT([&] { noised(client, {1.01, 1e-5}); }, refused("needs more noise"));
  EXPECT_THAT([&] { noised(client, {1, 2e-5}); }, refused("needs more noise"));
  EXPECT_NEAR(noised(client, kOne, 3).answer.noise_std, std::sqrt(3) * 20 * kSigmaForOne, 0.5);
  create();
  EXPECT_THAT(add(client, {5}), ElementsAre(Added::added));

  owner.set_policy("tiny", std::nullopt);
  expect_right_answer(client);
}

TEST_F(ModelPolicy, AClientGetsNoShareByAskingOnePartyForOtherNoiseOrNone) {
  const RemoteModel model = client.open_model("tiny");
  const std::array<BatchShare, kParties> inputs = share_batch(batch_of({5}));
  const auto new_requests = [&] {
    const auto runs = requests_for<v1::RunRequest>(model.name, model.sharing);
    std::array<v1::NoisedRequest, kParties> requests;
    for (int party = 0; party < kParties; ++party) {
      *requests.at(party).mutable_query() = to_message(privacy::Query{.promise = kOne, .clipping = {{1}}});
      v1::RunRequest& run = *requests.at(party).mutable_run() = runs.at(party);
      run.set_task("classify");
      write_input(inputs.at(party), run);
    }
    return requests;
  };
  auto requests = new_requests();
  requests[1].mutable_query()->set_clips(0, 2);
  expect_no_reply(send("client", kRunNoisedMethod, requests), ErrorKind::cheating, "different");

  requests = new_requests();
  const Connections connections = Dialer(load_client_config(parties.path("client.toml"))).dial();
  std::array<std::unique_ptr<rpc::Call>, kParties> calls;
  for (int party = 0; party < kParties; ++party) {
    calls.at(party) = connections.at(party).call(party == 2 ? kRunMethod.name : kRunNoisedMethod.name);
    calls.at(party)->write_last(party == 2 ? rpc::encode(requests[2].run())
                                           : rpc::encode(requests.at(party)));
  }
  expect_no_reply(calls, ErrorKind::cheating, "different");
}

TEST_F(ModelPolicy, AFloorWithoutABudgetCannotBeSetAndAStoredOneAllowsNothing) {
  EXPECT_THAT([&] { owner.set_policy("tiny", Policy{kOne}); }, bad_input("needs a budget"));
  EXPECT_FALSE(client.policy("tiny").policy);
  for (int party = 0; party < kParties; ++party)
    edit(party, "INSERT INTO policies VALUES ('tiny', 1, 1e-5, 0, 0)", "policies.sqlite");
  restart();
  EXPECT_EQ(client.policy("tiny").policy, Policy{kOne});
  EXPECT_THAT([&] { noised(client, kOne); }, refused("--budget-epsilon"));
  EXPECT_THAT([&] { expect_right_answer(client); }, refused("--budget-epsilon"));
  owner.set_policy("tiny", Policy{kOne, kThree});
  EXPECT_EQ(noised(client, kOne).spending.releases, 1);
}

TEST_F(ModelPolicy, ARequestIdGivesItsOwnCallerTheSameAnswerFreeAfterAKill) {
  owner.set_policy("tiny", Policy{kOne, kThree});
  const std::vector<double> values = noised(client, kOne, kOnesInThree, "id").answer.values;
  restart();
  const NoisedResult again = noised(client, kOne, kOnesInThree, "id");
  EXPECT_EQ(again.answer.values, values);
  EXPECT_EQ(again.spending.releases, 1);
  EXPECT_THAT([&] { noised(client, kOne, 1, "id"); }, bad_input("other parameters"));
  EXPECT_THAT([&] { noised(client, kOne, 1, "\n"); }, bad_input("the request id"));
  EXPECT_NE(noised(issue("ada", kClientRole), kOne, kOnesInThree, "id").answer.values, values);
}

TEST_F(ModelPolicy, ABudgetBelongsToANameAndIsNeverReset) {
  owner.set_policy("tiny", Policy{kOne, kThree});
  EXPECT_THAT([&] { noised(client, kOne, kOnesInThree + 1); }, refused("budget"));
  noised(client, kOne, 2);
  const Cluster ada = issue("ada", kClientRole);
  std::vector<std::future<NoisedResult>> requests;
  for (int count = 2; count < kOnesInThree; ++count) {
    for (const Cluster* caller : std::initializer_list<const Cluster*>{&client, &ada})
      requests.push_back(std::async(std::launch::async, [=] { return noised(*caller, kOne); }));
  }
  for (auto& request : requests) request.get();
  EXPECT_EQ(ada.policy("tiny").spending.releases, kOnesInThree - 2);

  owner.set_policy("tiny", std::nullopt);
  owner.share_model("tiny", *tiny_model());
  owner.set_policy("tiny", Policy{kThree, kThree});
  EXPECT_THAT([&] { noised(issue("client", kClientRole), kOne); }, refused("budget"));
  EXPECT_NO_THROW(noised(ada, kOne));
}

TEST_F(ModelPolicy, OnePartyIsEnoughToEnforceItAndOneThatCannotReadItServesNothing) {
  const std::string file = "policies.sqlite";
  for (int party = 0; party < kParties; ++party) {
    edit(party, "INSERT INTO policies VALUES ('tiny', 1, 1e-5, 0, 0)", file);
    EXPECT_THAT([&] { expect_right_answer(client); }, refused("only noised results"));
    EXPECT_THAT([&] { noised(client, kThree); }, refused("needs more noise"));
    EXPECT_THAT([&] { noised(client, kOne); }, refused("different policies"));
    EXPECT_THAT([&] { return client.policy("tiny"); }, refused("different policies"));
    owner.set_policy("tiny", std::nullopt);
  }

  edit(1, "INSERT INTO policies VALUES ('tiny', 'much', 1e-5, 0, 0)", file);
  EXPECT_THAT([&] { expect_right_answer(client); }, fails_with(ErrorKind::internal, "damaged policy"));
  std::ofstream(data(1, file)) << std::string(8192, 'x');
  EXPECT_THAT([&] { expect_right_answer(client); }, bad_input("is damaged"));
  EXPECT_THAT([&] { owner.set_policy("tiny", Policy{kOne, kThree}); }, bad_input("only some parties"));
  EXPECT_THAT([&] { restart(); }, bad_input("policies.sqlite is damaged"));
}

}  // namespace
}  // namespace tercet::test
