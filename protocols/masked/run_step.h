#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "protocols/cost.h"
#include "protocols/masked/session.h"
#include "sharing/launch.h"

namespace tercet::masked {

template <class Step, int Pass = kHelperPass>
void launch_pass(Device& device, const Step& step, int pass, const Wires& wires, std::size_t count,
                 std::size_t work) {
  if (pass == Pass) {
    launch(device, StepPass<Step, Pass>::over(count, step, wires), count, work);
  } else if constexpr (Pass < Step::kRounds) {
    launch_pass<Step, Pass + 1>(device, step, pass, wires, count, work);
  }
}

/// The bits that one element of `step` takes in each round. Its pointers are not followed.
template <class Step>
std::array<RoundLayout, kMaxRounds + 1> layout_of(const Step& step) {
  const Wires no_wires;
  LaneOf<Step, kMeasuringPass> lane(no_wires, 0);
  step.run(lane, 0);
  std::array<RoundLayout, kMaxRounds + 1> layout;
  for (int round = 0; round <= kMaxRounds; ++round) layout.at(round) = lane.measured(round);
  return layout;
}

/// For one element.
template <class Step>
Cost cost_of(const Step& step) {
  Cost cost = {.rounds = Step::kRounds};
  for (const RoundLayout& each : layout_of(step))
    cost = cost + Cost{2 * each.opened, (kStepShows<Step> ? 2 : 1) * each.dealt};
  return cost;
}

/// Runs `step` on `count` elements, and returns the buffer that it gives the step as `out`: a word for each
/// element, unless the step has words_each(). A step's `stride` is set to `count`. `inputs` are the buffers
/// that the step reads.
template <class Step>
Buffer run_step(Session& session, Step step, std::size_t count, std::vector<Buffer> inputs,
                std::optional<Roles> roles = std::nullopt) {
  std::size_t words = element_count({count});
  if constexpr (requires { step.words_each(); }) words *= step.words_each();
  if constexpr (requires { step.stride; }) step.stride = count;
  Buffer out = session.device().allocate(words);
  step.out = out.data();
  inputs.push_back(out);
  Job job = {.count = count,
             .rounds = Step::kRounds,
             .shows = kStepShows<Step>,
             .layout = layout_of(step),
             .buffers = std::move(inputs),
             .roles = roles};

  std::size_t bits = 0;
  for (const RoundLayout& each : job.layout) bits += each.dealt + each.pad;
  job.launch = [step, work = divide_up(bits, 32)](Device& device, int pass, const Wires& wires,
                                                  std::size_t elements) {
    launch_pass(device, step, pass, wires, elements, work);
  };
  session.run(job);
  return out;
}

}  // namespace tercet::masked
