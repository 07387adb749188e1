#pragma once

#include <gmock/gmock.h>

#include <cmath>
#include <csignal>

#include "api/privacy_wire.h"
#include "client/cluster/calls.h"
#include "privacy/ledger/database.h"
#include "tests/cluster/test_cluster.h"
#include "tests/support/errors.h"

namespace tercet::test {

/// An id in the only form that the parties take for a new record.
inline std::string keyed(const auto& name) {
  return concat("keyed:", name, '.');
}

/// Real parties that hold tiny_model() as "tiny", and a client for each role.
class PrivacyCluster : public testing::Test {
 protected:
  static constexpr int kTokens = 4;
  static constexpr privacy::Promise kVast = {1e6, 1e-5};

  /// So little noise that counts can be rounded. A vast budget pays for 50 of these.
  static constexpr privacy::Promise kFaint = {2e4, 1e-5};

  explicit PrivacyCluster(const std::string& limits = "") : parties(limits) { parties.share(); }

  static auto refused(const std::string& text) { return fails_with(ErrorKind::refused, text); }
  static auto bad_input(const std::string& text) { return fails_with(ErrorKind::bad_input, text); }

  RemoteCollection create(const privacy::Promise& budget = kVast, int records_per_subject = 0) {
    return notes = owner.create_collection(
               {"notes", "tiny", budget, {kTokens, true, true, true, records_per_subject}});
  }

  /// Record n is token n over and over, so a release of terms shows which records count.
  static TokenBatch batch_of(const std::vector<int>& numbers) {
    TokenBatch batch = {.records = static_cast<int>(numbers.size()), .tokens = kTokens};
    for (const int number : numbers) batch.ids.insert(batch.ids.end(), kTokens, number);
    batch.type_ids.resize(batch.ids.size());
    batch.lengths.assign(numbers.size(), kTokens);
    return batch;
  }

  /// Their ids are their numbers, keyed.
  std::vector<Added> add(Cluster& caller, const std::vector<int>& numbers, const std::string& subject = "") {
    std::vector<RecordName> names;
    names.reserve(numbers.size());
    for (const int number : numbers) names.push_back({keyed(number), subject});
    return caller.add_records(notes, batch_of(numbers), names).records;
  }

  NoisedResult terms(const privacy::Promise& promise = kFaint, const std::string& request_id = "") {
    return analyst.release(notes, {.statistic = privacy::Statistic::terms, .promise = promise, .term_cap = 1},
                           request_id);
  }

  /// The numbers of the records that count.
  std::vector<int> counted(const privacy::Promise& promise = kFaint) {
    const NoisedResult result = terms(promise);
    std::vector<int> numbers;
    for (int token = 0; token < std::ssize(result.answer.values); ++token) {
      numbers.insert(numbers.end(), std::abs(std::lround(result.answer.values[token])), token);
    }
    EXPECT_EQ(result.records, numbers.size());
    return numbers;
  }

  /// A client with a new certificate.
  [[nodiscard]] Cluster issue(const std::string& name, const char* role) const {
    const rpc::Credentials credentials =
        rpc::issue(rpc::load_credentials(parties.path("authority/authority.crt"),
                                         parties.path("authority/authority.key")),
                   {.name = name, .roles = {role}});
    parties.folder.write("admin/admin.crt", credentials.certificate);
    parties.folder.write("admin/admin.key", credentials.key);
    return Cluster(parties.path("admin.toml"));
  }

  [[nodiscard]] std::filesystem::path data(int party, const std::string& file = "") const {
    return parties.path(concat("party", party, "/data")) / file;
  }

  /// Leaves a running party's file as a crash or a fault would have.
  void edit(int party, const std::string& sql, const std::string& file = "collections.sqlite") const {
    EXPECT_GT(database(party, file).run(sql), 0) << sql;
  }

  [[nodiscard]] privacy::Database database(int party, const std::string& file) const {
    return {
        data(party, file), 1, "", {.upgrades = std::vector<std::string>(file == "policies.sqlite" ? 1 : 3)}};
  }

  /// Kills the three parties, and starts them again after `meanwhile`.
  void restart(const std::function<void()>& meanwhile = [] {}) {
    for (int party = 0; party < kParties; ++party) parties.signal(party, SIGKILL);
    meanwhile();
    for (int party = 0; party < kParties; ++party) parties.start(party);
    parties.await_ready();
  }

  /// As an earlier release left them.
  void forget_creators() {
    restart([&] {
      for (int party = 0; party < kParties; ++party) {
        for (const char* file : {"access.sqlite", "access.started"})
          std::filesystem::remove(data(party, file));
      }
    });
  }

  [[nodiscard]] v1::CollectionCall new_call() const {
    v1::CollectionCall call;
    call.set_protocol(kMaskedProtocol);
    call.set_session(random_id());
    call.set_name(notes.settings.name);
    call.set_id(notes.id);
    return call;
  }

  /// Sends what Cluster never would. Unlike Cluster, it cancels no call when another fails.
  template <class Request>
  [[nodiscard]] std::array<std::unique_ptr<rpc::Call>, kParties> send(
      const std::string& role, const Method& method, const std::array<Request, kParties>& requests) const {
    const Connections connections = Dialer(load_client_config(parties.path(role + ".toml"))).dial();
    std::array<std::unique_ptr<rpc::Call>, kParties> calls;
    for (int party = 0; party < kParties; ++party) {
      calls.at(party) = connections.at(party).call(method.name);
      calls.at(party)->write_last(rpc::encode(requests.at(party)));
    }
    return calls;
  }

  static void expect_no_reply(const std::array<std::unique_ptr<rpc::Call>, kParties>& calls, ErrorKind kind,
                              const std::string& text) {
    for (const auto& call : calls) {
      rpc::Pieces reply;
      EXPECT_FALSE(call->read(reply)) << text;
      EXPECT_THAT([&] { call->finish(); }, fails_with(kind, text));
    }
  }

  TestCluster parties;
  Cluster owner{parties.path("owner.toml")};
  Cluster client{parties.path("client.toml")};
  Cluster contributor{parties.path("contributor.toml")};
  Cluster analyst{parties.path("analyst.toml")};
  RemoteCollection notes;
};

}  // namespace tercet::test
