// What a client of one trio tries again, and what it does not.

#include <fstream>
#include <set>

#include "api/wire.h"
#include "client/cluster/upkeep.h"
#include "tests/client/faults/trio.h"

namespace tercet::test {
namespace {

class Retry : public testing::Test {
 protected:
  Retry() {
    trio.connect().share(tiny("bert-classifier"), "films",
                         {.protocols = {sdk::Protocol::masked, sdk::Protocol::aby3}});
  }

  [[nodiscard]] auto classifying(const sdk::FaultOptions& faults = kPatient) const {
    return [model = trio.connect(faults).open("films")] { expect_right_logits(model); };
  }

  Trio trio;
};

TEST_F(Retry, EachAttemptHasANewSessionAndNewShares) {
  constexpr std::size_t kAttempts = 4;
  for (const sdk::Protocol protocol : {sdk::Protocol::masked, sdk::Protocol::aby3}) {
    std::mutex mutex;
    std::array<std::vector<v1::RunRequest>, kParties> received;
    for (int party = 0; party < kParties; ++party) {
      const auto note = [&, party](std::string_view method, const std::string& bytes) {
        const std::lock_guard lock(mutex);
        if (method == kRunMethod) received.at(party).emplace_back().ParseFromString(bytes);
      };
      const auto lose = [&, party](std::string_view method, std::string& /*reply*/) {
        const std::lock_guard lock(mutex);
        if (party == 1 && method == kRunMethod && received[1].size() < kAttempts) throw Trio::broken();
      };
      trio.set_conduct(party, {.reply = lose, .request = note});
    }
    expect_right_logits(trio.connect(kPatient, protocol).open("films"));
    trio.mend();

    const std::lock_guard lock(mutex);
    for (const std::vector<v1::RunRequest>& requests : received) {
      std::set<std::string> sessions;
      std::set<std::string> components;
      for (const v1::RunRequest& request : requests) {
        sessions.insert(request.session());
        for (const v1::Component& each : request.input()) components.insert(each.SerializeAsString());
      }
      EXPECT_EQ(requests.size(), kAttempts);
      EXPECT_EQ(sessions.size(), kAttempts);
      EXPECT_EQ(components.size(), 2 * kAttempts);
    }
  }
}

TEST_F(Retry, OnlyAFaultIsTriedAgain) {
  const auto classify = classifying();
  for (const ErrorKind kind :
       {ErrorKind::cheating, ErrorKind::refused, ErrorKind::bad_input, ErrorKind::internal}) {
    const Count calls = trio.fail_calls(2, kRunMethod, {kind, "no"}, 1);
    EXPECT_THAT(classify, fails_with(kind, "party 2: no"));
    EXPECT_EQ(*calls, 1);
  }
}

TEST_F(Retry, OverloadIsRefusedAfterOneAttemptUnlessTheCallerWillWait) {
  const Count calls = trio.fail_calls(0, kRunMethod, Trio::busy(), 3);
  EXPECT_THAT(classifying(), fails_with(ErrorKind::unavailable, "busy"));
  EXPECT_EQ(*calls, 1);
  classifying({.patience = 120, .wait_when_busy = true})();
  EXPECT_EQ(*calls, 4);
}

TEST_F(Retry, PatienceEndsAndAttemptsBackOff) {
  const auto classify = classifying({.patience = 1});
  const Count calls = trio.fail_calls(1, kRunMethod, Trio::broken());
  EXPECT_THAT(classify, fails_with(ErrorKind::unavailable, "party 1: the link broke"));
  EXPECT_LE(*calls, 10);
}

TEST_F(Retry, ATimeoutEndsARequestThatAPartySitsOn) {
  const auto released = std::make_shared<std::atomic<bool>>();
  trio.set_conduct(0, {.call = [=](std::string_view method, const std::function<void()>& serve) {
                     if (method == kRunMethod) released->wait(false);
                     serve();
                   }});
  EXPECT_THAT([&] { classifying({.patience = 120, .timeout = 0.5})(); },
              fails_with(ErrorKind::unavailable, "option `timeout` of 0.5 s"));
  *released = true;
  released->notify_all();
}

TEST_F(Retry, PartiesHalfwayThroughARefreshAreWaitedFor) {
  const auto describe_other = [&](bool same_origin) {
    const auto change = [=, left = std::make_shared<std::atomic<int>>(2)](v1::DescribeReply& reply) {
      if ((*left)-- <= 0) return;
      v1::ModelHeader& header = *reply.mutable_models(0)->mutable_header();
      if (same_origin) header.set_origin(header.sharing());
      header.set_sharing(random_id());
    };
    trio.set_conduct(1, {.reply = changing<v1::DescribeReply>(kDescribeMethod, change)});
  };
  describe_other(true);
  EXPECT_THAT([&] { return classifying(kImpatient); }, fails_with(ErrorKind::unavailable, "refresh"));
  classifying()();
  describe_other(false);
  EXPECT_THAT([&] { return classifying(); }, fails_with(ErrorKind::refused, "different sharings"));
}

TEST_F(Retry, AModelIsFollowedThroughARefreshButNotOnceItIsReplaced) {
  const auto classify = classifying(kImpatient);
  const auto sharing = [&] { return Cluster(trio.file()).identify_model("films").sharing; };
  for (int refresh = 0; refresh < 2; ++refresh) {
    const std::string before = sharing();
    refresh_shares(trio.file());
    ASSERT_NE(sharing(), before);
    classify();
  }
  trio.connect().share(tiny("bert-classifier"), "films");
  classify();
  trio.connect().share(tiny("roberta-classifier"), "films", {.replace = true});
  EXPECT_THAT(classify, fails_with(ErrorKind::refused, "Open the model again"));
}

TEST_F(Retry, RotatedFilesAreReadAgainUnlessTheyNameAnotherClient) {
  const auto issue = [&](const std::string& name, const char* role) {
    const rpc::Credentials credentials = rpc::issue(
        rpc::load_credentials(trio.path("authority/authority.crt"), trio.path("authority/authority.key")),
        {.name = name, .roles = {role}});
    std::ofstream(trio.path("admin/admin.crt")) << credentials.certificate;
    std::ofstream(trio.path("admin/admin.key")) << credentials.key;
  };
  issue("ada", "analyst");
  const auto classify = classifying();
  issue("bob", "client");
  EXPECT_THAT(classify, fails_with(ErrorKind::refused, "\"ada\" may not"));
  issue("ada", "client");
  classify();
}

TEST(FaultOptions, TimesOutOfRangeAreBadInput) {
  const auto connecting = [](const sdk::FaultOptions& faults) {
    return [=] { return sdk::Client::connect("client.toml", {.faults = faults}); };
  };
  EXPECT_THAT(connecting({.patience = -1}), fails_with(ErrorKind::bad_input, "--patience"));
  EXPECT_THAT(connecting({.timeout = 0}), fails_with(ErrorKind::bad_input, "option `timeout`"));
}

}  // namespace
}  // namespace tercet::test
