#include <sys/resource.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "api/config/party_config.h"
#include "core/files.h"
#include "party/store/store.h"
#include "tests/cluster/test_cluster.h"
#include "tests/support/errors.h"

namespace tercet::test {
namespace {

using testing::HasSubstr;

std::string output_of(const std::string& command) {
  std::FILE* pipe = popen((command + " 2>&1 </dev/null").c_str(), "r");
  std::string output;
  for (int next = 0; (next = std::fgetc(pipe)) != EOF;) output += static_cast<char>(next);
  pclose(pipe);
  return output;
}

TEST(Security, OnlyTls13IsSpokenWhateverTheEnvironmentOrTheKindOfKey) {
  if (!output_of("openssl version").starts_with("OpenSSL")) GTEST_SKIP() << "the openssl command is missing";
  TestCluster parties;
  const std::string here = concat("cd ", parties.folder.path(), " && openssl ");
  parties.signal(1, SIGTERM);
  output_of(here +
            "req -x509 -newkey rsa:2048 -nodes -keyout party1/party.key -out party1/party.crt -subj /CN=rsa "
            "-addext subjectAltName=DNS:party1.tercet.invalid -CA authority/authority.crt -CAkey "
            "authority/authority.key");
  setenv("GRPC_SSL_CIPHER_SUITES", "ALL", 1);
  parties.start(1);
  setenv("GRPC_SSL_CIPHER_SUITES", "PSK-AES256-CBC-SHA", 1);
  parties.await_ready();

  for (const int party : {0, 1}) {
    const std::string connect =
        concat(here, "s_client -alpn h2 -cipher ALL -connect ", parties.hosts.at(party),
               " -CAfile client/authority.crt -cert client/client.crt -key client/client.key");
    const std::string accepted = output_of(connect + " -tls1_3");
    EXPECT_THAT(accepted, HasSubstr("New, TLSv1.3"));
    EXPECT_THAT(accepted, HasSubstr(party == 0 ? "signature type: ECDSA" : "signature type: RSA"));
    EXPECT_THAT(output_of(connect + " -tls1_2"), HasSubstr("Cipher is (NONE)"));
  }
}

TEST(Security, RolesAndTrustComeFromTheCertificate) {
  const TestCluster parties;
  parties.share();
  const rpc::Credentials authority =
      rpc::load_credentials(parties.path("authority/authority.crt"), parties.path("authority/authority.key"));
  const auto as = [&](const rpc::Credentials& credentials) {
    parties.folder.write("client/client.crt", credentials.certificate);
    parties.folder.write("client/client.key", credentials.key);
    return std::make_unique<Cluster>(parties.path("client.toml"));
  };
  const auto needs = [](const char* role) { return fails_with(ErrorKind::refused, concat("role \"", role)); };

  Cluster client(parties.path("client.toml"));
  EXPECT_THAT([&] { client.share_model("tiny", *tiny_model()); }, needs("owner"));
  EXPECT_THAT([&] { client.remove_model("tiny"); }, needs("owner"));

  const auto owner = as(rpc::issue(authority, {.name = "owner", .roles = {kOwnerRole}}));
  EXPECT_NO_THROW(owner->share_model("second", *tiny_model()));
  EXPECT_THAT([&] { expect_right_answer(*owner); }, needs("client"));

  const auto party = as(load_party_config(parties.config_file(2)).credentials);
  EXPECT_THAT([&] { return party->list_models(); }, needs("client"));

  const auto foreign = as(rpc::issue(rpc::make_authority(), {.name = "admin", .roles = {kAdminRole}}));
  const auto rejected = fails_with(ErrorKind::refused, "did not accept the certificate");
  EXPECT_THAT([&] { foreign->remove_model("tiny"); }, rejected);
  EXPECT_THAT([&] { return foreign->status(); }, rejected);

  expect_right_answer(client);
}

/// The words of both components of everything that a party stores, and their sums.
std::array<std::vector<std::uint64_t>, 3> stored_words(const TestCluster& parties, int party) {
  const auto file = Store(parties.path(concat("party", party, "/data")), party).find("tiny");
  const PartSource parts = file->parts();
  TensorReader reader(list_tensors(card_from_json(read_card_json(file->header(), parts))), parts);
  std::array<std::vector<std::uint64_t>, 3> words;
  while (const std::optional<TensorShare> tensor = reader.next()) {
    const std::vector<std::uint64_t> first = expand(tensor->share[0], tensor->rows * tensor->columns);
    const std::vector<std::uint64_t> second = expand(tensor->share[1], first.size());
    for (std::size_t index = 0; index < first.size(); ++index) {
      words[0].push_back(first[index]);
      words[1].push_back(second[index]);
      words[2].push_back(first[index] + second[index]);
    }
  }
  return words;
}

/// A chi-squared test of each of the eight bytes, which uniform words fail less than once in 10^12 times.
bool looks_uniform(const std::vector<std::uint64_t>& words) {
  for (int shift = 0; shift < 64; shift += 8) {
    std::array<double, 256> counts{};
    for (const std::uint64_t word : words) ++counts.at(word >> shift & 255);
    const double expected = static_cast<double>(words.size()) / 256;
    double statistic = 0;
    for (const double count : counts) statistic += (count - expected) * (count - expected) / expected;
    if (statistic > 480) return false;
  }
  return true;
}

TEST(Security, WhatOnePartyStoresIsUniformAndNewEachTime) {
  const TestCluster parties;
  parties.share();
  const std::array before = {stored_words(parties, 0), stored_words(parties, 1), stored_words(parties, 2)};
  parties.share();
  for (int party = 0; party < kParties; ++party) {
    const auto after = stored_words(parties, party);
    for (std::size_t kind = 0; kind < after.size(); ++kind) {
      std::vector<std::uint64_t> change = after.at(kind);
      for (std::size_t index = 0; index < change.size(); ++index)
        change[index] -= before.at(party).at(kind)[index];
      EXPECT_TRUE(looks_uniform(after.at(kind))) << party;
      EXPECT_TRUE(looks_uniform(change)) << party;
    }
  }

  // With the component that it lacks, party 0 has the weights, and the same test notices.
  std::vector<std::uint64_t> weights = before[0][2];
  for (std::size_t index = 0; index < weights.size(); ++index) weights[index] += before[1][1][index];
  EXPECT_FALSE(looks_uniform(weights));
}

TEST(Security, APartyThatCrashesLeavesNoCoreDump) {
  TestCluster parties;
  const pid_t id = parties.process(0).id();
  EXPECT_THAT(output_of(concat("cat /proc/", id, "/limits")),
              testing::ContainsRegex("core file size +0 +0 "));
  EXPECT_THAT(output_of(concat("cat /proc/", id, "/coredump_filter")), HasSubstr("00000000"));

  // With the limit lifted, as a collector of dumps has it. Only a privileged test can lift it.
  const rlimit lifted = {RLIM_INFINITY, RLIM_INFINITY};
  prlimit(id, RLIMIT_CORE, &lifted, nullptr);
  kill(id, SIGABRT);
  siginfo_t end = {};
  waitid(P_PID, id, &end, WEXITED | WNOWAIT);
  EXPECT_EQ(end.si_code, CLD_KILLED);
  EXPECT_EQ(end.si_status, SIGABRT);
}

TEST(Security, LogsDoNotDependOnTheInput) {
  TestCluster parties;
  parties.share();
  const Cluster client(parties.path("client.toml"));
  for (const unsigned seed : {1, 2}) expect_right_answer(client, seed);
  for (int party = 0; party < kParties; ++party) {
    parties.signal(party, SIGTERM);
    std::istringstream lines(read_file(parties.log(party)));
    std::vector<std::string> others;
    for (std::string line; std::getline(lines, line);) {
      const std::string text = line.substr(line.find(' ') + 1);
      if (text.find("127.0.0.1") == std::string::npos) others.push_back(text.substr(0, text.rfind(" in ")));
    }
    const char* ran = "info \"client\" ran classify with model tiny on 3 x 7 tokens";
    EXPECT_THAT(others,
                testing::UnorderedElementsAre("info \"owner\" shared model tiny", ran, ran, "info stopping"));
  }
}

}  // namespace
}  // namespace tercet::test
