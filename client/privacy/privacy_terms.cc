#include "client/privacy/privacy_terms.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/error.h"
#include "privacy/accounting/accountant.h"
#include "privacy/accounting/gaussian.h"
#include "privacy/profile/profile.h"
#include "runtime/profile/profile_file.h"

namespace tercet {
namespace {

privacy::Structure to_structure(sdk::Structure structure) {
  using enum privacy::Structure;
  return std::array{gaussian, low_rank, sparse, attention_aware, block}.at(
      static_cast<std::size_t>(structure));
}

privacy::Mechanism::Kind to_kind(sdk::Mechanism::Kind kind) {
  using enum privacy::Mechanism::Kind;
  return std::array{gaussian, discrete_gaussian, laplace, poisson_gaussian}.at(
      static_cast<std::size_t>(kind));
}

}  // namespace

double sdk::calibrate(const Promise& promise, double sensitivity) {
  return privacy::calibrate_gaussian(promise.epsilon, promise.delta, sensitivity);
}

sdk::Composition sdk::compose(const std::vector<Mechanism>& mechanisms, double delta) {
  std::vector<privacy::Mechanism> uses;
  uses.reserve(mechanisms.size());
  for (const Mechanism& each : mechanisms) {
    uses.push_back({to_kind(each.kind), each.scale, each.sensitivity, each.rate, each.count});
  }
  const privacy::Composition bounds = privacy::compose(uses, delta);
  return {.pld = bounds.pld, .rdp = bounds.rdp, .basic = bounds.basic};
}

int default_fixed_length(const ModelCard& card) {
  return std::min(128, card.config.max_tokens);
}

privacy::Promise checked_promise(const sdk::Promise& promise, const Reporter& reporter, bool uses_delta) {
  const privacy::Promise checked = {promise.epsilon, uses_delta ? promise.delta : 0};
  privacy::check_between("epsilon", promise.epsilon, privacy::kLeastEpsilon, privacy::kMostEpsilon);
  if (uses_delta) privacy::check_promise(checked);
  if (promise.epsilon > privacy::kMostCoveredEpsilon) {
    reporter.notice(concat("an epsilon of ", promise.epsilon,
                           " protects next to nothing. Useful ones are well below ",
                           privacy::kMostCoveredEpsilon, "."));
  }
  return checked;
}

bool is_chosen(const sdk::Clipping& clipping) {
  return clipping.structure != sdk::Structure::gaussian || clipping.clip || clipping.keep ||
         !clipping.profile.empty();
}

privacy::Clipping make_clipping(const sdk::Clipping& clipping, const ModelCard& card, Task task,
                                std::optional<double> default_clip) {
  if (clipping.keep && *clipping.keep < 1) fail(ErrorKind::bad_input, "--keep must be 1 or more");
  privacy::StructureOptions options = {.structure = to_structure(clipping.structure),
                                       .clip = clipping.clip,
                                       .keep = clipping.keep,
                                       .heads = static_cast<std::size_t>(card.config.heads)};
  const std::size_t width = card.outputs_per_record(task, 1);
  if (!clipping.profile.empty()) {
    const Profile profile = read_profile(clipping.profile);
    return privacy::make_clipping(options, width, &profile.of(card, task));
  }
  if (!options.clip) options.clip = default_clip;
  return privacy::make_clipping(options, width, nullptr);
}

sdk::Budget describe_budget(const privacy::Promise& total, const privacy::Spending& spending) {
  double spent = privacy::spent_epsilon(spending.charge, total.delta);
  // It is rounded up, which can take a budget that was spent exactly just past its total.
  if (privacy::within(spending.charge, total)) spent = std::min(spent, total.epsilon);
  return {.total = {total.epsilon, total.delta},
          .spent = spent,
          .affordable = privacy::affordable_epsilon(spending.charge, total),
          .releases = spending.releases};
}

sdk::Privacy describe_privacy(const privacy::Query& query, const privacy::Answer& answer) {
  sdk::Privacy described = {.promise = {query.promise.epsilon, query.promise.delta},
                            .noise_std = answer.noise_std};
  if (query.statistic == privacy::Statistic::label) described.truth = answer.truth;
  const auto differs = [&](double each) {
    return std::abs(each - answer.noise_std) > 1e-6 * answer.noise_std;
  };
  if (std::any_of(answer.deviations.begin(), answer.deviations.end(), differs))
    described.deviations = answer.deviations;
  return described;
}

}  // namespace tercet
