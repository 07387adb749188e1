#include "tools/gateway/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

namespace tercet::gateway {

struct Metrics::State {
  auto& family(auto builder, const std::string& name, const std::string& help) {
    return builder.Name("tercet_gateway_" + name).Help(help).Register(registry);
  }

  prometheus::Registry registry;
  prometheus::Family<prometheus::Counter>* requests = nullptr;
  prometheus::Family<prometheus::Histogram>* seconds = nullptr;
  prometheus::Gauge* in_progress = nullptr;
  prometheus::Counter* prompt_tokens = nullptr;
  prometheus::Counter* completion_tokens = nullptr;
  prometheus::Counter* bytes = nullptr;
};

Metrics::Metrics(bool shows_usage) : state_(std::make_unique<State>()) {
  using namespace prometheus;
  State& state = *state_;
  state.requests =
      &state.family(BuildCounter(), "requests_total", "Requests. Status 499 is a caller that left.");
  state.in_progress =
      &state.family(BuildGauge(), "requests_in_progress", "With the one that reads this.").Add({});
  if (!shows_usage) return;
  state.seconds =
      &state.family(BuildHistogram(), "request_seconds", "From a request's head to its answer's end.");
  auto& tokens = state.family(BuildCounter(), "tokens_total", "Tokens of the requests that were served.");
  state.prompt_tokens = &tokens.Add({{"kind", "prompt"}});
  state.completion_tokens = &tokens.Add({{"kind", "completion"}});
  state.bytes =
      &state.family(BuildCounter(), "protocol_bytes_total", "Sent by the parties and the gateway.").Add({});
}

Metrics::~Metrics() = default;

void Metrics::begin() {
  state_->in_progress->Increment();
}

void Metrics::end(const std::string& route, int status, double seconds, const Usage& usage) {
  const prometheus::Histogram::BucketBoundaries buckets = {0.01, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300};
  state_->in_progress->Decrement();
  state_->requests->Add({{"route", route}, {"status", std::to_string(status)}}).Increment();
  if (state_->bytes == nullptr) return;
  state_->seconds->Add({{"route", route}}, buckets).Observe(seconds);
  state_->prompt_tokens->Increment(static_cast<double>(usage.prompt_tokens));
  state_->completion_tokens->Increment(static_cast<double>(usage.completion_tokens));
  state_->bytes->Increment(static_cast<double>(usage.bytes));
}

std::string Metrics::text() const {
  return prometheus::TextSerializer().Serialize(state_->registry.Collect());
}

}  // namespace tercet::gateway
