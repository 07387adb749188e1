#include <list>
#include <nlohmann/json.hpp>

#include "tests/party/watched_cluster.h"
#include "tests/support/eventually.h"

namespace tercet::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

class Monitoring : public WatchedCluster {
 protected:
  Monitoring()
      : WatchedCluster([](PartyConfig& config) {
          config.log_format = LogFormat::json;
          if (config.party == 2) config.slow_time = {};
        }) {}

  /// Waits for a line of the party's log that has all of `wanted`.
  json await_event(int party, const json& wanted) {
    json found;
    wait_until([&] {
      std::istringstream lines(logs.at(party) += parties.take_log(party));
      for (std::string line; found.is_null() && std::getline(lines, line);) {
        json event = json::parse(line);
        json merged = event;
        merged.update(wanted);
        if (merged == event) found = std::move(event);
      }
      return !found.is_null();
    });
    return found;
  }

  RemoteCollection create_notes() {
    return admin.create_collection({"notes", "tiny", {4, 1e-5}, {4, true, true, true, 0}});
  }

  std::array<std::string, kParties> logs;
};

TEST_F(Monitoring, MetricsCountWhatWasServedAndSpent) {
  double bytes = 0;  // Without those of sharing the model.
  for (const rpc::Address& monitor : monitors) bytes -= metric(monitor, "tercet_peer_bytes_total");
  const double sharing_rounds = metric(monitors[0], "tercet_rounds_total");
  const Traffic traffic = client.run(model, Task::classify, random_batch(3, 7, 0)).traffic;
  for (int party = 0; party < kParties; ++party) {
    await_metric(party, "tercet_requests_total{method=\"Run\",outcome=\"ok\"}", 1);
    bytes += metric(monitors.at(party), "tercet_peer_bytes_total");
  }
  const auto read = [&](const std::string& series) { return metric(monitors[0], series); };
  EXPECT_LT(bytes, traffic.bytes);
  EXPECT_GT(bytes, traffic.bytes - 2000);  // The rest is the client's.
  EXPECT_LE(read("tercet_rounds_total") - sharing_rounds, traffic.rounds);
  EXPECT_GT(read("tercet_rounds_total") - sharing_rounds, traffic.rounds / 3);
  for (const auto& [series, value] :
       std::map<std::string, double>{{"tercet_request_seconds_count{method=\"Run\"}", 1},
                                     {"tercet_records_total", 3},
                                     {"tercet_tokens_total", 21},
                                     {"tercet_requests_limit", 64},
                                     {"tercet_ready", 1},
                                     {"tercet_link_up{peer=\"2\"}", 1},
                                     {"tercet_unread_sources", 0}})
    EXPECT_EQ(read(series), value) << series;
  EXPECT_GT(read("tercet_certificate_expiry_timestamp_seconds{certificate=\"own\"}"), std::time(nullptr));
  for (const char* series :
       {"process_resident_memory_bytes", "process_open_fds", "process_threads", "tercet_data_free_bytes"})
    EXPECT_GT(read(series), 3) << series;

  admin.share_model("decoder", *tiny_decoder());
  client.generate(client.open_model("decoder"), random_prompt(8, 8000), [&](std::int32_t) {
    await_metric(0, "tercet_kv_pages", 501);
    return false;
  });
  await_metric(0, "tercet_kv_used_bytes", 0);

  const RemoteCollection notes = create_notes();
  EXPECT_EQ(read("tercet_budget_epsilon_left{account=\"notes\"}"), 4);
  admin.add_records(notes, random_batch(1, 4, 0), {{"keyed:a.", ""}});
  admin.release(notes, {.statistic = privacy::Statistic::labels, .promise = {1, 1e-5}}, "");
  EXPECT_NEAR(read("tercet_budget_epsilon_left{account=\"notes\"}"), 3, 0.01);
  EXPECT_EQ(read("tercet_budget_epsilon_limit{account=\"notes\"}"), 4);
}

TEST_F(Monitoring, TheLogSaysWhoDidWhatAndWhoWasTurnedAway) {
  const ClientConfig config = load_client_config(parties.path("client.toml"));
  expect_right_answer(client);
  const json run =
      await_event(1, {{"event", "audit"}, {"method", "Run"}, {"identity", "client"}, {"model", "tiny"}});
  EXPECT_EQ(run["outcome"], "ok");
  EXPECT_EQ(run["party"], 1);
  EXPECT_EQ(run["fingerprint"], rpc::read_identity(config.credentials.certificate).fingerprint);
  await_event(2, {{"event", "slow"}, {"method", "Run"}, {"level", "warning"}});
  EXPECT_THAT(logs[1], Not(HasSubstr("slow")));
  await_event(0, {{"event", "audit"}, {"method", "Share"}, {"identity", "admin"}, {"model", "tiny"}});
  create_notes();
  await_event(0, {{"event", "audit"}, {"method", "CreateCollection"}, {"collection", "notes"}});

  EXPECT_THAT([&] { RawRun(parties.path("analyst.toml"), model).send({0}).await(0); },
              fails_with(ErrorKind::refused, "role"));
  await_event(0, {{"event", "security"}, {"reason", "refused_role"}, {"identity", "analyst"}});
  await_event(0, {{"event", "audit"}, {"identity", "analyst"}, {"outcome", "refused"}});

  const rpc::Connection stranger(config.parties[0], rpc::issue(rpc::make_authority(), {.name = "stranger"}));
  EXPECT_THROW(ask<v1::Empty>(*stranger.call(kStatusMethod.name), v1::Empty()), Error);
  await_event(0, {{"event", "security"}, {"reason", "refused_login"}});
  EXPECT_GE(metric(monitors[0], "tercet_refused_logins_total"), 1);

  RawRun different = request();
  different.requests[2].set_task("embed");
  EXPECT_THAT([&] { different.send().await(0); }, fails_with(ErrorKind::cheating, "different"));
  await_event(0, {{"event", "security"}, {"reason", "protocol_violation"}, {"identity", "client"}});
  EXPECT_EQ(metric(monitors[0], "tercet_protocol_violations_total"), 1);
}

TEST_F(Monitoring, NoLogMetricOrErrorHoldsWhatAClientSentOrGot) {
  constexpr std::uint64_t kMarker = 0x5445524345544d4b;  // Its bytes read KMTECRET.
  RawRun marked = request();
  for (v1::RunRequest& each : marked.requests) {
    for (v1::Component& component : *each.mutable_input()) {
      if (!component.seed().empty()) component.set_seed("KMTECRETKMTECRETKMTECRETKMTECRET");
      for (std::uint64_t& word : *component.mutable_words()) word = kMarker;
    }
  }
  std::string seen;
  const std::array<std::function<void(v1::RunRequest&)>, 5> edits = {
      [](auto&) {}, [](auto& each) { each.set_tokens(6); }, [](auto& each) { each.set_model("none"); },
      [](auto& each) { each.mutable_input(0)->mutable_seed()->append("KMTECRET"); },
      [](auto& each) { each.mutable_input(1)->set_seed("KMTECRETKMTECRETKMTECRETKMTECRE!"); }};
  for (const auto& edit : edits) {
    RawRun run = request();
    for (int party = 0; party < kParties; ++party) {
      *run.requests.at(party).mutable_input() = marked.requests.at(party).input();
      edit(run.requests.at(party));
    }
    run.send();
    for (int party = 0; party < kParties; ++party) {
      try {
        run.await(party);
      } catch (const Error& error) {
        seen += error.what();
      }
    }
  }
  admin.add_records(create_notes(), random_batch(1, 4, 0), {{"keyed:KMTECRET.", ""}});

  for (int party = 0; party < kParties; ++party) {
    await_event(party, {{"event", "audit"}, {"method", "AddRecords"}});
    await_event(party, {{"event", "audit"}, {"method", "Run"}, {"outcome", "ok"}});
    seen += logs.at(party) + http_get(monitors.at(party), "/metrics");
    const std::string key = load_party_config(parties.config_file(party)).credentials.key;
    EXPECT_THAT(seen, Not(HasSubstr(key.substr(key.find('\n') + 1, 64))));
  }
  EXPECT_THAT(seen, HasSubstr("no model"));
  for (const std::string& form : {std::string("KMTECRET"), concat(kMarker), concat(std::hex, kMarker),
                                  std::string("4b4d544543524554"), std::string("S01URUNSRV")})
    EXPECT_THAT(seen, Not(HasSubstr(form)));
}

TEST_F(Monitoring, IdleConnectionsKeepNoProbeOut) {
  std::list<Descriptor> idle;
  for (int count = 0; count < 200; ++count) idle.push_back(connect_to(monitors[0]));
  for (const char* path : {"/healthz", "/readyz", "/metrics?x=1"})
    EXPECT_THAT(http_get(monitors[0], path), StartsWith("HTTP/1.1 200")) << path;
  EXPECT_THAT(http_get(monitors[0], "/"), StartsWith("HTTP/1.1 404"));
  EXPECT_EQ(http_get(monitors[0], '/' + std::string(20000, 'x')), "");
  char none = 0;
  EXPECT_EQ(read(idle.front().get(), &none, 1), 0);
}

TEST(EventLog, LinesAreWholeForAnyBytesAndAFloodIsCut) {
  std::vector<std::string> lines;
  const Log sink = [&](LogLevel, const std::string& line) { lines.push_back(line); };
  std::string bytes;
  for (int byte = 0; byte < 256; ++byte) bytes += static_cast<char>(byte);
  EventLog log(LogFormat::json, 1, sink);
  log.write({.message = bytes, .fields = {{"model", bytes}}});
  EventLog(LogFormat::text, 1, sink).write({.message = bytes});
  for (const std::string& line : lines) EXPECT_EQ(line.find_first_of("\n\r\x1b"), std::string::npos);
  EXPECT_THAT(json::parse(lines.at(0))["model"].get<std::string>(), StartsWith(bytes.substr(0, 128)));

  lines.clear();
  int written = 0;
  for (; written < 5000; ++written) log.write(EventLog::Flood::logins, {.message = "again"});
  EXPECT_GE(lines.size(), 100);
  EXPECT_LT(lines.size(), 500);
  log.write(EventLog::Flood::violations, {.message = "other"});
  EXPECT_THAT(lines.back(), HasSubstr("other"));
  wait_until([&] {
    log.write(EventLog::Flood::logins, {.message = "again"});
    ++written;
    return json::parse(lines.back()).contains("dropped");
  });
  int accounted = -1;
  for (const std::string& line : lines) accounted += 1 + json::parse(line).value("dropped", 0);
  EXPECT_EQ(accounted, written);
}

}  // namespace
}  // namespace tercet::test
