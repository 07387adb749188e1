#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <future>

#include "tests/cluster/test_cluster.h"
#include "tests/party/tiny_decoder.h"
#include "tests/support/eventually.h"

namespace tercet::test {

/// Real parties that hold tiny_decoder() as "decoder".
class DecoderCluster : public testing::Test {
 protected:
  /// A reply that goes on, on a thread of its own, until it is stopped.
  class Background {
   public:
    explicit Background(const DecoderCluster& test, int new_tokens = 8000)
        : prompt(random_prompt(5, new_tokens, 99)), cost_(std::async(std::launch::async, [this, &test] {
            return test.client.generate(test.model, prompt, [this](std::int32_t id) {
              tokens_.push_back(id);
              ++count_;
              return !stopping_;
            });
          })) {}
    ~Background() { stopping_ = true; }

    /// Waits for a token that is yet to come. Throws what the request throws.
    void await_token() {
      const int before = count_;
      wait_until([&] {
        return count_ > before || cost_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
      });
      if (count_ == before) cost_.get();
    }

    void await_end() { cost_.get(); }

    /// Stops it, and checks all that it was sent.
    void expect_unharmed() {
      stopping_ = true;
      cost_.get();
      expect_greedy(prompt, tokens_);
    }

    const Prompt prompt;

   private:
    Tokens tokens_;
    std::atomic<int> count_ = 0;
    std::atomic<bool> stopping_ = false;
    std::shared_future<SequenceCost> cost_;
  };

  explicit DecoderCluster(const std::string& limits = "") : parties(limits) {
    owner.share_model("decoder", *tiny_decoder());
    model = client.open_model("decoder");
  }

  [[nodiscard]] Tokens generate(const Prompt& prompt) const {
    Tokens tokens;
    client.generate(model, prompt, [&](std::int32_t id) {
      tokens.push_back(id);
      return true;
    });
    return tokens;
  }

  void expect_right_reply(unsigned seed = 0) const {
    const Prompt prompt = random_prompt(3 + static_cast<int>(seed), 3, seed);
    const Tokens tokens = generate(prompt);
    EXPECT_EQ(tokens.size(), 3);
    expect_greedy(prompt, tokens);
  }

  /// Waits until each party says that it holds this many pages.
  void await_pages(std::uint64_t pages) const {
    wait_until([&] {
      const std::array<PartyStatus, kParties> statuses = owner.status();
      return std::all_of(statuses.begin(), statuses.end(), [&](const PartyStatus& status) {
        return status.ready && status.cache.pages == pages;
      });
    });
  }

  TestCluster parties;
  Cluster owner{parties.path("admin.toml")};
  const Cluster client{parties.path("client.toml")};
  RemoteModel model;
};

}  // namespace tercet::test
