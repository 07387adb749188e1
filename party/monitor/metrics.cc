#include "party/monitor/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <algorithm>
#include <array>

#include "party/monitor/outcome.h"

namespace tercet {
namespace {

using prometheus::Counter;
using prometheus::Family;
using prometheus::Histogram;

constexpr std::array kReasons = {"max_requests", "max_client_requests",
                                 "client_rate",  "max_tokens",
                                 "max_batch",    "client_failures",
                                 "client_bytes", "memory",
                                 "draining",     "role",
                                 "connections",  "calls"};

constexpr std::array kSecondsBounds = {0.005, 0.01, 0.025, 0.05, 0.1,  0.25,  0.5,   1.0,
                                       2.5,   5.0,  10.0,  30.0, 60.0, 120.0, 300.0, 600.0};

void add_gauge(const Gauge& gauge, std::vector<prometheus::MetricFamily>& families) {
  auto family = std::ranges::find(families, gauge.name, &prometheus::MetricFamily::name);
  if (family == families.end())
    family = families.insert(family, {gauge.name, gauge.help, prometheus::MetricType::Gauge});
  prometheus::ClientMetric& metric = family->metric.emplace_back();
  metric.gauge.value = gauge.value;
  if (gauge.label != nullptr) metric.label.push_back({gauge.label, gauge.label_value});
}

}  // namespace

struct Metrics::State {
  Family<Counter>& counters(const char* name, const char* help) {
    return prometheus::BuildCounter().Name(name).Help(help).Register(registry);
  }
  Counter* total(const char* name, const char* help) { return &counters(name, help).Add({}); }
  Counter& calls_of(const std::string& method, const char* outcome) {
    return calls.Add({{"method", method}, {"outcome", outcome}});
  }
  Histogram& seconds_of(const std::string& method) {
    return seconds.Add({{"method", method}}, std::vector(kSecondsBounds.begin(), kSecondsBounds.end()));
  }

  prometheus::Registry registry;
  Family<Counter>& calls = counters("tercet_requests_total", "Calls that have ended.");
  Family<Counter>& refusals = counters("tercet_refusals_total", "Calls that this party itself refused.");
  Family<Histogram>& seconds = prometheus::BuildHistogram()
                                   .Name("tercet_request_seconds")
                                   .Help("How long the calls that succeeded took, with their wait.")
                                   .Register(registry);
  /// In the order of Total.
  std::array<Counter*, 6> totals = {
      total("tercet_tokens_total", "Tokens read, with padding, and generated."),
      total("tercet_records_total", "Records and prompts served."),
      total("tercet_peer_bytes_total", "Bytes sent to the other parties, before framing."),
      total("tercet_rounds_total", "Rounds of messages with the other parties."),
      total("tercet_refused_logins_total", "Connections and calls refused for their certificate."),
      total("tercet_protocol_violations_total", "Calls, batches and reports in which someone deviated.")};
};

Metrics::Metrics() : state_(std::make_unique<State>()) {
  for (const char* reason : kReasons) state_->refusals.Add({{"reason", reason}});
}

Metrics::~Metrics() = default;

void Metrics::declare_method(const std::string& method) {
  for (const char* outcome : kOutcomes) state_->calls_of(method, outcome);
  state_->seconds_of(method);
}

void Metrics::count_call(const std::string& method, const char* outcome, double seconds) {
  // Quick refusals would make an overloaded party look fast.
  if (std::string_view(outcome) == kOutcomes[0]) state_->seconds_of(method).Observe(seconds);
  state_->calls_of(method, outcome).Increment();
}

void Metrics::count_refusal(const char* reason) {
  state_->refusals.Add({{"reason", reason}}).Increment();
}

void Metrics::add(Total total, std::uint64_t amount) {
  state_->totals.at(static_cast<std::size_t>(total))->Increment(static_cast<double>(amount));
}

std::string Metrics::text(const std::vector<Gauge>& gauges) const {
  std::vector<prometheus::MetricFamily> families = state_->registry.Collect();
  for (const Gauge& gauge : gauges) add_gauge(gauge, families);
  return prometheus::TextSerializer().Serialize(families);
}

}  // namespace tercet
