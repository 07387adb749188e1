#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "protocols/masked/session.h"
#include "sharing/launch.h"

namespace tercet::masked {

template <class Step, int Pass = kHelperPass>
void launch_pass(Device& device, const Step& step, int pass, const Wires& wires, std::size_t count,
                 std::size_t work) {
  if (pass == Pass) {
    launch(device, StepPass<Step, Pass>{step, wires}, count, work);
  } else if constexpr (Pass < Step::kRounds) {
    launch_pass<Step, Pass + 1>(device, step, pass, wires, count, work);
  }
}

/// Runs `step` on `count` elements, and returns the buffer that it gives the step as `out`. `inputs` are
/// the buffers that the step reads.
template <class Step>
Buffer run_step(Session& session, Step step, std::size_t count, std::vector<Buffer> inputs,
                std::optional<Roles> roles = std::nullopt) {
  Buffer out = session.device().allocate(element_count({count}));
  step.out = out.data();
  inputs.push_back(out);
  Job job = {.count = count, .rounds = Step::kRounds, .buffers = std::move(inputs), .roles = roles};

  const Wires no_wires;
  Lane<kMeasuringPass, Step::kRounds> lane(no_wires, 0);
  step.run(lane, 0);
  std::size_t bits = 0;
  for (int round = 0; round <= kMaxRounds; ++round) {
    job.layout.at(round) = lane.measured(round);
    bits += job.layout.at(round).dealt + job.layout.at(round).pad;
  }
  job.launch = [step, work = divide_up(bits, 32)](Device& device, int pass, const Wires& wires,
                                                  std::size_t elements) {
    launch_pass(device, step, pass, wires, elements, work);
  };
  session.run(job);
  return out;
}

}  // namespace tercet::masked
