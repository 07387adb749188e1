#include <csignal>

#include "api/wire.h"
#include "core/error.h"
#include "core/files.h"
#include "core/portable.h"
#include "runtime/generate/shared_decoder.h"
#include "tests/party/decoder_cluster.h"
#include "tests/support/errors.h"
#include "tests/support/eventually.h"

namespace tercet::test {
namespace {

using testing::HasSubstr;
using testing::Not;

using Generation = DecoderCluster;

TEST(Wire, ValuesArePackedToTheirWidth) {
  for (const int bits : {1, 19, 64}) {
    const ResultShare share = {bits, 7, {1, ~Word{0}, 0, 0x123456789abcdef0, 5, 6}};
    v1::DecodeReply reply;
    write_values(share, 1, 4, reply);
    EXPECT_EQ(reply.values().size(), (4 * bits + 7) / 8);
    EXPECT_THAT(read_values(reply).words,
                testing::ElementsAre(ones(bits), 0, low_bits(0x123456789abcdef0, bits), low_bits(5, bits)));
    reply.set_count(100);
    EXPECT_THAT([&] { read_values(reply); }, fails_with(ErrorKind::cheating, "stated size"));
  }
}

// Written by `tercet model share tests/data/tiny/llama3 --name tiny`. Never write them again: they stand for
// the decoders that users have stored, with their cards, number plans and tensor names.
TEST_F(Generation, RunsADecoderStoredInVersionOne) {
  for (int party = 0; party < kParties; ++party) {
    parties.signal(party, SIGTERM);
    const std::string name = concat("version-1-decoder-party", party, ".shares");
    std::filesystem::copy_file(source_folder() / "tests/data/stored" / name, parties.share_file(party));
    parties.start(party);
  }
  parties.await_ready();
  model = client.open_model("tiny");
  expect_right_reply();
}

TEST_F(Generation, GivesTheFloatEnginesTokensAndLogits) {
  expect_right_reply();
  const Prompt text = random_prompt(139, 0);
  std::vector<float> logits;
  const SequenceCost cost = client.score(model, text, [&](std::span<const float> rows) {
    logits.insert(logits.end(), rows.begin(), rows.end());
    return true;
  });
  EXPECT_THAT(logits, testing::Pointwise(testing::FloatNear(0.05F), float_logits(text.ids)));
  EXPECT_GT(cost.total.bytes, cost.first.bytes);
  for (const PartyStatus& status : owner.status()) {
    EXPECT_EQ(status.cache.pages, 0);
    EXPECT_EQ(status.cache.bytes, std::uint64_t{4096} << 20);
  }
  const std::string log = read_file(parties.log(1));
  EXPECT_THAT(log, HasSubstr("\"client\" generated 3 tokens with model decoder"));
  EXPECT_THAT(log, HasSubstr("\"client\" scored 144 tokens with model decoder"));
}

TEST_F(Generation, CancellingIsQuietAndStillGivesTheCost) {
  const auto cost_of = [&](int wanted) {
    const SequenceCost cost =
        client.generate(model, random_prompt(5, 1000), [&](std::int32_t) { return --wanted > 0; });
    await_pages(0);
    return cost;
  };
  const SequenceCost one = cost_of(1);
  const SequenceCost two = cost_of(2);
  const SequenceCost four = cost_of(4);
  EXPECT_EQ(one.total.bytes, one.first.bytes);
  EXPECT_GT(two.total.bytes, two.first.bytes);
  EXPECT_EQ(four.total.rounds - four.first.rounds, 3 * (two.total.rounds - two.first.rounds));
  const auto throwing = [](std::int32_t) -> bool { fail(ErrorKind::bad_input, "from the sink"); };
  EXPECT_THAT([&] { client.generate(model, random_prompt(5, 1000), throwing); },
              fails_with(ErrorKind::bad_input, "from the sink"));
  await_pages(0);
  for (int party = 0; party < kParties; ++party) {
    EXPECT_THAT(read_file(parties.log(party)), Not(HasSubstr("Decode failed")));
  }
}

TEST_F(Generation, RequestsJoinAndLeaveARunningBatchBesideAnEncoder) {
  parties.share();
  Background first(*this);
  first.await_token();
  const CacheStatus cache = owner.status()[0].cache;
  EXPECT_EQ(cache.sequences, 1);
  EXPECT_EQ(cache.used_bytes, pages_for(first.prompt.shape) * page_bytes(model.card));
  std::vector<std::future<void>> others;
  others.reserve(40);  // More than a batch takes.
  for (unsigned seed = 0; seed < 40; ++seed) {
    others.push_back(std::async(std::launch::async, [this, seed] { expect_right_reply(seed % 7); }));
  }
  expect_right_answer(client);
  for (std::future<void>& other : others) other.get();
  await_pages(pages_for(first.prompt.shape));
  first.expect_unharmed();
  await_pages(0);
}

TEST_F(Generation, APartysDeathIsNamedAndItCanComeBack) {
  for (const auto& [party, signal] : {std::pair(0, SIGKILL), {1, SIGTERM}, {2, SIGKILL}}) {
    Background first(*this);
    Background second(*this);
    first.await_token();
    second.await_token();
    parties.signal(party, signal);
    const auto names_it = fails_with(ErrorKind::unavailable, parties.name(party));
    EXPECT_THAT([&] { first.await_end(); }, names_it);
    EXPECT_THAT([&] { second.await_end(); }, names_it);
    if (signal == SIGTERM) {
      EXPECT_EQ(parties.process(party).exit_code(), 0);
    }
    parties.start(party);
    parties.await_ready();
    await_pages(0);
    expect_right_reply();
  }
}

class OneLoadedModel : public DecoderCluster {
 protected:
  OneLoadedModel() : DecoderCluster("max_loaded_models = 1\nmax_sequences = 2") {}
};

TEST_F(OneLoadedModel, AReplyOutlivesItsModelsEvictionReplacementAndRemoval) {
  Background first(*this);
  first.await_token();
  parties.share();
  {
    // The batch is full with these two only if the evicted model was found again, and not loaded anew.
    Background second(*this);
    second.await_token();
    const Background third(*this);
    wait_until([&] { return owner.status()[0].cache.waiting == 1; });
    second.expect_unharmed();
  }
  owner.share_model("decoder", *tiny_decoder());
  EXPECT_THAT([&] { expect_right_reply(); }, fails_with(ErrorKind::refused, "another sharing"));
  model = client.open_model("decoder");
  expect_right_reply();
  owner.remove_model("decoder");
  first.await_token();
  first.expect_unharmed();
  await_pages(0);
}

class SmallCache : public DecoderCluster {
 protected:
  SmallCache() : DecoderCluster("cache_mib = 1\nmax_requests = 2") {}
};

TEST_F(SmallCache, RequestsWaitOrAreRefusedClearly) {
  const int tokens = static_cast<int>((1 << 20) / page_bytes(model.card) * kPageTokens);
  Background filling(*this, tokens - 8);
  filling.await_token();
  EXPECT_THAT([&] { return generate(random_prompt(8, tokens)); },
              testing::AllOf(fails_with(ErrorKind::refused, "needs 2 MiB"),
                             fails_with(ErrorKind::refused, "cache_mib")));
  filling.await_token();
  std::future<void> waiting = std::async(std::launch::async, [&] { expect_right_reply(); });
  wait_until([&] { return owner.status()[0].cache.waiting == 1; });
  EXPECT_THAT([&] { expect_right_reply(); }, fails_with(ErrorKind::unavailable, "max_requests"));
  filling.expect_unharmed();
  waiting.get();
  await_pages(0);
}

}  // namespace
}  // namespace tercet::test
