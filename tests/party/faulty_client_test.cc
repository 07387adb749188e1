#include <cmath>
#include <list>

#include "api/wire.h"
#include "client/cluster/calls.h"
#include "runtime/generate/shared_decoder.h"
#include "tests/party/decoder_cluster.h"
#include "tests/party/relay.h"
#include "tests/support/errors.h"

namespace tercet::test {
namespace {

using Requests = std::array<v1::DecodeRequest, kParties>;
using RawCalls = std::array<std::unique_ptr<rpc::Call>, kParties>;

class FaultyClient : public DecoderCluster {
 protected:
  [[nodiscard]] Requests requests(const Prompt& prompt = random_prompt(6, 4000)) const {
    const std::array<PromptShare, kParties> shares = share_prompt(prompt);
    Requests requests = requests_for<v1::DecodeRequest>(model.name, model.sharing);
    for (int party = 0; party < kParties; ++party) write_prompt(shares.at(party), requests.at(party));
    return requests;
  }

  /// To the first `reached` parties.
  [[nodiscard]] RawCalls send(const Requests& requests, int reached = kParties) const {
    const Connections connections = Dialer(config).dial();
    RawCalls calls;
    for (int party = 0; party < reached; ++party) {
      calls.at(party) = connections.at(party).call(kDecodeMethod.name);
      calls.at(party)->write_last(rpc::encode(requests.at(party)));
    }
    return calls;
  }

  /// Starts a request through relays, and has it vanish by `vanish`.
  void expect_pages_freed(const std::function<void(std::list<Relay>&)>& vanish) {
    Background bystander(*this);
    std::list<Relay> relays;
    config = load_client_config(parties.path("client.toml"));
    for (rpc::Endpoint& party : config.parties) {
      party.address.port = relays.emplace_back(party.address.port).port();
    }
    const Prompt prompt = random_prompt(6, 8000);
    const RawCalls calls = send(requests(prompt));
    await_pages(pages_for(bystander.prompt.shape) + pages_for(prompt.shape));
    expect_right_reply();
    vanish(relays);
    await_pages(pages_for(bystander.prompt.shape));
    bystander.await_token();
    bystander.expect_unharmed();
  }

  ClientConfig config = load_client_config(parties.path("client.toml"));
};

TEST_F(FaultyClient, InconsistentOrBadRequestsFailAtAllThreeAndHarmNoOther) {
  Background bystander(*this);
  bystander.await_token();
  const auto expect_failure = [&](ErrorKind kind, const char* text,
                                  const std::function<void(Requests&)>& edit) {
    Requests edited = requests();
    edit(edited);
    for (const auto& call : send(edited))
      EXPECT_THAT([&] { call->finish(); }, fails_with(kind, text)) << text;
  };
  const auto cheating = ErrorKind::cheating;
  const auto bad = ErrorKind::bad_input;
  // Each component is held by two parties, and the third cannot see that they differ.
  expect_failure(cheating, "inconsistent", [](Requests& all) { all[0].mutable_input(1)->set_words(0, 7); });
  for (const int side : {0, 1}) {
    expect_failure(cheating, "inconsistent",
                   [&](Requests& all) { all[2].mutable_input(side)->set_seed(std::string(32, 'x')); });
  }
  expect_failure(cheating, "different", [](Requests& all) { all[2].set_top_k(1); });
  expect_failure(cheating, "different", [](Requests& all) { all[2].set_new_tokens(3999); });
  expect_failure(cheating, "different", [](Requests& all) {
    for (v1::DecodeRequest& request : all) request.set_temperature(1);
    all[1].set_temperature(std::nextafter(1.0, 2.0));
  });
  expect_failure(bad, "were expected", [](Requests& all) { all[1].set_prompt_tokens(9); });
  expect_failure(bad, "context", [](Requests& all) { all[0].set_prompt_tokens(1 << 30); });
  expect_failure(bad, "temperature", [](Requests& all) { all[2].set_temperature(NAN); });
  expect_failure(bad, "embed", [](Requests& all) { all[1].set_task("embed"); });
  expect_failure(ErrorKind::refused, "no model", [](Requests& all) { all[2].set_model("other"); });
  await_pages(pages_for(bystander.prompt.shape));
  bystander.await_token();
  bystander.expect_unharmed();
}

TEST_F(FaultyClient, OneThatReachesOnlySomePartiesHoldsNoPage) {
  const RawCalls one = send(requests(), 1);
  const RawCalls two = send(requests(), 2);
  expect_right_reply();
  await_pages(0);
  two[1]->cancel();
  EXPECT_THAT([&] { two[0]->finish(); }, fails_with(ErrorKind::unavailable, parties.name(1)));
  if (full_run()) {
    EXPECT_THAT([&] { one[0]->finish(); }, fails_with(ErrorKind::unavailable, "did not get the request"));
  }
}

TEST_F(FaultyClient, OneThatCancelsAtOnePartyIsToldSoByTheOthers) {
  Background bystander(*this);
  for (int quitter = 0; quitter < kParties; ++quitter) {
    const RawCalls calls = send(requests());
    v1::DecodeReply reply;
    for (const auto& call : calls) call->expect(reply);
    calls.at(quitter)->cancel();
    for (const int party : {(quitter + 1) % kParties, (quitter + 2) % kParties}) {
      for (reply.Clear(); !reply.has_ended_at();) calls.at(party)->expect(reply);
      EXPECT_EQ(reply.ended_at(), quitter);
    }
    await_pages(pages_for(bystander.prompt.shape));
  }
  bystander.expect_unharmed();
}

TEST_F(FaultyClient, OneThatNeverReadsAndThenVanishesFreesItsPages) {
  expect_pages_freed([](std::list<Relay>& relays) { relays.clear(); });
  // A connection that only falls silent takes 16 seconds to be noticed.
  if (full_run()) expect_pages_freed([](std::list<Relay>& relays) { relays.back().fall_silent(); });
}

}  // namespace
}  // namespace tercet::test
