// The `tercet` command against three real parties, of which one lies.

#include <atomic>
#include <map>
#include <regex>

#include "api/privacy_wire.h"
#include "api/wire.h"
#include "sharing/exact/proof_kernels.h"
#include "tests/cluster/interposed_cluster.h"
#include "tests/tools/command/tiny_models.h"

namespace tercet::test {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr int kUnavailableCode = 3;
constexpr int kCheatingCode = 5;
constexpr const char* kSecret = "wonderful";

using Message = std::vector<std::byte>;

/// A session, a receiver, and an index among the messages to it.
using Place = std::tuple<int, int, std::size_t>;

struct Sizes {
  std::mutex mutex;
  std::map<Place, std::size_t> bytes;
};

Conduct flipping_a_bit(Place place, std::size_t bit) {
  return {.message = [=](int session, int to, std::size_t index, Message& message) {
    if (Place(session, to, index) == place && bit / 8 < message.size())
      message[bit / 8] ^= std::byte{1} << bit % 8;
  }};
}

/// Flips a bit of a message that lies well inside a computation, after `proofs` proofs about integers.
Conduct flipping_a_term(int party, int proofs = 0) {
  struct Progress {
    std::atomic<int> proofs;
    std::atomic<int> messages;
  };
  constexpr int kMessagesBefore = 40;
  constexpr std::size_t kBucketBytes =
      exact::kSortings * exact::kBuckets * sizeof(exact::IntegerDomain::Element);
  return {.message = [=, seen = std::make_shared<Progress>()](int /*session*/, int to, std::size_t /*index*/,
                                                              Message& message) {
    // Nothing else that goes to the next party is as long as the opening of such a proof.
    if (to == next_party(party) && message.size() > kBucketBytes) ++seen->proofs;
    if (to == previous_party(party) && seen->proofs >= proofs && seen->messages++ == kMessagesBefore)
      message.front() ^= std::byte{1};
  }};
}

/// Adds one to the first of its own summands.
void shift(v1::RunReply& reply) {
  reply.set_words(0, reply.words(0) + 1);
}

class CheatingCluster : public CommandTest {
 protected:
  void share(const std::string& name) {
    results(Words{"model", "share", tiny(name), "--name", "tiny", "--protocol", "aby3,replicated"} + admin);
  }

  /// Runs a command while `cheater` behaves so, and gives what it printed.
  std::string expect_refusal(int cheater, Conduct conduct, const Words& command) {
    for (int party = 0; party < kParties; ++party) cluster.take_log(party);
    cluster.set_conduct(cheater, std::move(conduct));
    const Outcome outcome = tercet(command);
    cluster.set_conduct(cheater, {});
    EXPECT_EQ(outcome.code, kCheatingCode) << "party " << cheater << ": " << outcome.err;
    EXPECT_THAT(outcome.err, testing::ContainsRegex("cheating|inconsistent shares"));
    return outcome.out;
  }

  /// A party may log after its client has gone. One that only hears of the failure may see the client go
  /// first.
  void expect_security_event(int cheater) {
    const std::regex failed_check("security event: .*(cheating|inconsistent shares).*");
    std::string log;
    for (int attempt = 0; attempt < 600 && !std::regex_search(log, failed_check); ++attempt) {
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
      log += cluster.take_log(previous_party(cheater)) + cluster.take_log(next_party(cheater));
    }
    std::smatch event;
    ASSERT_TRUE(std::regex_search(log, event, failed_check)) << log;
    EXPECT_THAT(log, Not(HasSubstr(kSecret)));
    EXPECT_THAT(event.str(), Not(testing::ContainsRegex("[0-9a-f]{6}|[^ -~]")))
        << "it may hold a share or a key";
  }

  /// Flips the low and the top bit of each word of the short messages among the `first` of each session.
  /// Those arrange the work, so a change may be harmless, or leave a peer waiting until it gives up.
  void sweep(const Words& command, std::size_t first, const std::function<void(const json&)>& expect_right) {
    constexpr std::size_t kLongest = 64;
    for (int cheater = kParties - 1; cheater >= 0; --cheater) {
      const auto seen = std::make_shared<Sizes>();
      cluster.set_conduct(cheater, {.message = [=](int session, int to, std::size_t index, Message& message) {
                            const std::lock_guard lock(seen->mutex);
                            if (index < first && message.size() <= kLongest)
                              seen->bytes[{session, to, index}] = message.size();
                          }});
      expect_right(results(command).at(0));
      std::unique_lock lock(seen->mutex);
      const std::map<Place, std::size_t> sizes = seen->bytes;
      lock.unlock();
      for (const auto& [place, bytes] : sizes) {
        for (std::size_t bit = 0; bit < 8 * bytes; bit += bit % 64 == 0 ? 63 : 1) {
          cluster.set_conduct(cheater, flipping_a_bit(place, bit));
          const Outcome outcome = tercet(command + Words{"--json"});
          EXPECT_THAT(outcome.code, testing::AnyOf(0, kUnavailableCode, kCheatingCode))
              << "party " << cheater << ", " << testing::PrintToString(place) << ", bit " << bit << ": "
              << outcome.err;
          if (outcome.code == 0) expect_right(json::parse(outcome.out));
        }
      }
      cluster.set_conduct(cheater, {});
      expect_right(results(command).at(0));
    }
  }

  [[nodiscard]] Words collection(const char* verb) const {
    return Words{"collection", verb, "notes"} + admin;
  }

  /// Gives the command that releases the labels of its one record, with next to no noise.
  Words make_collection() {
    share("bert-classifier");
    results(collection("create") + aby3 +
            Words{"--model", "tiny", "--epsilon", "1e6", "--delta", "1e-5", "--tokens", "8", "--statistics",
                  "labels"});
    results(collection("add") + Words{"The film was good.", "--max-epsilon", "1e6"});
    return collection("release") + Words{"--statistic", "labels", "--epsilon", "2000", "--delta", "1e-5"};
  }

  static void expect_one_neutral(const json& labels) {
    EXPECT_EQ(labels.at("records"), 1);
    for (const auto& [label, count] : {std::pair{"negative", 0}, {"neutral", 1}, {"positive", 0}})
      EXPECT_NEAR(labels.at("counts").at(label).get<double>(), count, 0.45) << label;
  }

  InterposedCluster cluster;
  const Words admin = {"--cluster", cluster.path("admin.toml")};
  const Words model = {"--cluster", cluster.path("client.toml"), "--model", "tiny"};
  const Words aby3 = {"--protocol", "aby3"};
};

TEST_F(CheatingCluster, AnEncodersClientGetsNoResultAndTheNextIsServed) {
  share("bert-classifier");
  const Words request = Words{"classify", kSecret, "--pad-to", "12", "--json"} + model;
  const Words replicated = request + Words{"--protocol", "replicated"};
  const auto logits = [&](const Words& command) { return json::parse(tercet(command).out).at("logits"); };
  const json right = logits(replicated);
  for (int cheater = 0; cheater < kParties; ++cheater) {
    EXPECT_EQ(expect_refusal(cheater, flipping_a_term(cheater), request + aby3), "");
    expect_security_event(cheater);
  }
  // Only the client can see this one.
  EXPECT_EQ(expect_refusal(1, {.reply = changing<v1::RunReply>(kRunMethod, shift)}, request + aby3), "");
  EXPECT_EQ(logits(request + aby3), right);

  cluster.set_conduct(1, {.reply = changing<v1::RunReply>(kRunMethod, shift)});
  EXPECT_NE(logits(replicated), right);
}

TEST_F(CheatingCluster, NoTokenLeavesAnHonestPartyAfterTheFault) {
  share("llama3");
  const Words request = Words{"generate", kSecret, "--max-tokens", "3"} + model + aby3;
  const auto clear = [&](int tokens) {
    return results({"generate", kSecret, "--max-tokens", concat(std::max(tokens, 1)), "--clear", "fixed",
                    "--exact", "--model", tiny("llama3")})
        .at(0);
  };
  for (int cheater = 0; cheater < kParties; ++cheater) {
    // Each token takes one proof about integers.
    const int sound_tokens = cheater;
    const auto replies = std::make_shared<std::array<std::atomic<int>, kParties>>();
    for (const int party : {previous_party(cheater), next_party(cheater)}) {
      const auto count = [=](v1::DecodeReply& reply) { replies->at(party) += reply.count() > 0 ? 1 : 0; };
      cluster.set_conduct(party, {.reply = changing<v1::DecodeReply>(kDecodeMethod, count)});
    }
    std::string text = expect_refusal(cheater, flipping_a_term(cheater, sound_tokens), request);
    expect_security_event(cheater);
    for (const std::atomic<int>& count : *replies) EXPECT_LE(count, sound_tokens);
    if (text.ends_with('\n')) text.pop_back();
    EXPECT_THAT(sound_tokens == 0 ? "" : clear(sound_tokens).at("text").get<std::string>(),
                testing::StartsWith(text));
  }
  const auto flip = [](v1::DecodeReply& reply) {
    if (reply.count() > 0) reply.mutable_values()->front() ^= 1;
  };
  EXPECT_THAT(expect_refusal(2, {.reply = changing<v1::DecodeReply>(kDecodeMethod, flip)}, request),
              testing::AnyOf("", "\n"));
  EXPECT_EQ(results(request).at(0).at("ids"), clear(3).at("ids"));
}

TEST_F(CheatingCluster, ACollectionNeitherStoresNorReleasesWhatACheaterTouched) {
  const Words release = make_collection();
  expect_refusal(0, flipping_a_term(0), collection("add") + Words{"good", "--max-epsilon", "1e6"});
  expect_security_event(0);

  for (int cheater = 0; cheater < kParties; ++cheater) {
    EXPECT_EQ(expect_refusal(cheater, flipping_a_term(cheater), release), "");
    expect_security_event(cheater);
  }
  const auto add_noise = [](v1::NoisedReply& reply) { shift(*reply.mutable_result()); };
  EXPECT_EQ(expect_refusal(0, {.reply = changing<v1::NoisedReply>(kReleaseMethod, add_noise)}, release), "");

  expect_one_neutral(results(release).at(0));
}

TEST_F(CheatingCluster, NoPartyChangesWhatASearchFinds) {
  results(Words{"model", "share", tiny("bert-classifier"), "--name", "tiny", "--tasks", "embed"} + aby3 +
          admin);
  results(collection("create") + aby3 +
          Words{"--model", "tiny", "--epsilon", "1", "--delta", "1e-5", "--tokens", "4", "--searchable"});
  results(collection("add") + Words{"good", "a", "--id", "1", "--id", "2", "--allow-search"});
  const Words search = collection("search") + Words{"--query", "a", "--top-k", "1"};
  const auto change_reply = [&](int cheater, const std::function<void(v1::SearchReply&)>& change) {
    cluster.set_conduct(cheater, {.reply = changing(kSearchMethod, change)});
    const Outcome outcome = tercet(search);
    cluster.set_conduct(cheater, {});
    EXPECT_EQ(outcome.code, kCheatingCode) << outcome.err;
    EXPECT_EQ(outcome.out, "");
  };
  change_reply(0, [](v1::SearchReply& reply) { reply.set_ids("2\n1\n"); });
  change_reply(1, [](v1::SearchReply& reply) { shift(*reply.mutable_result()); });
  for (int proofs = 0; proofs < 3; ++proofs)  // In the query's embedding, its direction, and the ranking.
    EXPECT_EQ(expect_refusal(proofs, flipping_a_term(proofs, proofs), search), "");
  EXPECT_EQ(results(search).at(0).at("id"), "2");
}

TEST_F(CheatingCluster, NoLieAboutALedgerChangesARelease) {
  if (!full_run()) GTEST_SKIP() << "it makes hundreds of releases";
  sweep(make_collection(), 12, expect_one_neutral);
}

TEST_F(CheatingCluster, NoLieAboutAScheduleChangesAToken) {
  if (!full_run()) GTEST_SKIP() << "some lies are only ended by a time limit";
  share("llama3");
  const Words request = Words{"generate", "a", "--max-tokens", "1", "--pad-to", "2"} + model + aby3;
  const json ids = results(request).at(0).at("ids");
  sweep(request, 5, [&](const json& found) { EXPECT_EQ(found.at("ids"), ids); });
}

}  // namespace
}  // namespace tercet::test
