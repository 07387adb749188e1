#include "tools/command/privacy/noise_flags.h"

#include <algorithm>
#include <array>
#include <limits>

#include "core/error.h"

namespace tercet {
namespace {

/// In the order of sdk::Structure.
constexpr std::array<std::string_view, 5> kStructures = {"gaussian", "low-rank", "sparse", "attention-aware",
                                                         "block"};

bool is_response(const std::optional<std::string>& noise) {
  return noise == "randomised-response" || noise == "randomized-response";
}

}  // namespace

void ClippingFlags::declare(Command command, bool has_labels) {
  command.option("--noise KIND", noise,
                 concat("gaussian (the default), low-rank, sparse, attention-aware or block",
                        has_labels ? "; or randomised-response, for the label alone" : ""));
  command.number("--clip C", clip, "Shorten a vector to this Euclidean length before it gets noise");
  command.count("--keep N", keep, "The rank of low-rank noise, or how many values sparse noise keeps");
  command.option("--profile FILE", profile,
                 "Fit the clip and the noise to the model, from `tercet privacy profile`");
}

sdk::Clipping ClippingFlags::read() const {
  if (is_response(noise)) {
    fail(ErrorKind::bad_input, "a randomised response is a label, so it is for classify alone");
  }
  const auto* found = std::find(kStructures.begin(), kStructures.end(), noise.value_or("gaussian"));
  if (found == kStructures.end()) {
    fail(ErrorKind::bad_input, "unknown --noise \"", noise.value_or(""),
         "\". Choose gaussian, low-rank, sparse, attention-aware or block, or on classify "
         "randomised-response.");
  }
  if (profile == "") fail(ErrorKind::bad_input, "--profile needs the name of a file");
  return {static_cast<sdk::Structure>(found - kStructures.begin()), clip, keep, profile.value_or("")};
}

void NoiseFlags::declare(Command command, bool has_labels) {
  command.number("--epsilon E", epsilon,
                 "Add noise, so that each record's result has this privacy loss at most");
  command.number("--delta D", delta, "The chance of exceeding epsilon, such as 1e-5");
  clipping.declare(command, has_labels);
  command.number("--cut-layer N", cut_layer, "Noise the state after this layer's attention instead, from 0");
}

std::optional<sdk::Noise> NoiseFlags::read() const {
  if (!epsilon) {
    if (delta || cut_layer || clipping.noise || clipping.clip || clipping.keep || clipping.profile) {
      fail(ErrorKind::bad_input,
           "--delta, --noise, --clip, --keep, --profile and --cut-layer need --epsilon E. Without it there "
           "would be no noise.");
    }
    return std::nullopt;
  }
  sdk::Noise noise = {.promise = {*epsilon, delta.value_or(0)},
                      .randomised_response = is_response(clipping.noise)};
  ClippingFlags rest = clipping;
  if (noise.randomised_response) rest.noise.reset();
  noise.clipping = rest.read();
  if (cut_layer) noise.cut_layer = std::min<std::uint64_t>(*cut_layer, std::numeric_limits<int>::max());
  if (!delta && !noise.randomised_response)
    fail(ErrorKind::bad_input, "--epsilon needs --delta D, such as 1e-5");
  return noise;
}

void PolicyFlags::declare(Command command) {
  command.number("--epsilon E", epsilon, "Set a policy: refuse any result with less noise than this needs");
  command.number("--delta D", delta, "The delta of that floor, such as 1e-5");
  command.number("--budget-epsilon E", budget_epsilon,
                 "The most that each client may spend on all its records together");
  command.number("--budget-delta D", budget_delta, "The delta of that budget (default: --delta)");
}

std::optional<sdk::Policy> PolicyFlags::read() const {
  if (!epsilon && !delta && !budget_epsilon && !budget_delta) return std::nullopt;
  if (!epsilon || !delta)
    fail(ErrorKind::bad_input, "a policy needs both --epsilon E and --delta D, for its floor");
  if (budget_delta && !budget_epsilon) fail(ErrorKind::bad_input, "--budget-delta needs --budget-epsilon E");
  sdk::Policy policy = {.floor = {*epsilon, *delta}};
  if (budget_epsilon) policy.budget = {*budget_epsilon, budget_delta.value_or(*delta)};
  return policy;
}

}  // namespace tercet
