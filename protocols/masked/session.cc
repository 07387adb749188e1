#include "protocols/masked/session.h"

#include <algorithm>

#include "core/error.h"

namespace tercet::masked {

struct Session::Running {
  Job job;
  Roles roles;
  std::uint64_t first_stream = 0;
  Wires wires;

  // Each round has a keystream for what is dealt and another for its pads.
  [[nodiscard]] std::uint64_t dealt_stream(int round) const { return first_stream + 2 * round; }
  [[nodiscard]] std::uint64_t pad_stream(int round) const { return dealt_stream(round) + 1; }

  /// The bits of all the elements in a round.
  [[nodiscard]] RoundLayout total(int round) const {
    const RoundLayout& each = job.layout.at(round);
    return {each.dealt * job.count, each.pad * job.count, each.opened * job.count};
  }

  Word* keep(const Buffer& buffer) { return job.buffers.emplace_back(buffer).data(); }
};

namespace {

struct Outgoing {
  int to;
  SharedBytes message;
};

}  // namespace

void Session::run(Job job) {
  if (waiting_) {
    waiting_->push_back(std::move(job));
  } else {
    run_all({std::move(job)});
  }
}

void Session::together(const std::function<void()>& start) {
  ensure(!waiting_, "together() does not nest");
  waiting_.emplace();
  start();
  run_all(*std::exchange(waiting_, std::nullopt));
}

Terms Session::zero_terms(std::size_t count, int fraction) {
  const std::uint64_t stream = next_stream_++;
  const auto shared_with = [&](int other) {
    return Terms{draw(other, stream, 64 * count), kFullRing, fraction};
  };
  return local().subtract(shared_with(next_party(party())), shared_with(previous_party(party())));
}

void Session::run_all(std::vector<Job> jobs) {
  std::vector<Running> running;
  int rounds = 0;
  for (Job& job : jobs) {
    rounds = std::max(rounds, job.rounds);
    running.push_back(prepare(std::move(job)));
  }
  help(running);
  std::erase_if(running, [&](const Running& each) { return each.roles.helper == party(); });
  for (Running& each : running) receive_dealt(each);
  for (int round = 0; round <= rounds; ++round) evaluate_round(running, round);
}

Session::Running Session::prepare(Job job) {
  // Dealing to whichever evaluator has been sent less uses both of the helper's links.
  const Roles roles =
      job.roles.value_or(dealt_bits_[1] <= dealt_bits_[0] ? Roles{kHelper, 0, 1} : Roles{kHelper, 1, 0});
  Running running = {std::move(job), roles, next_stream_};
  next_stream_ = running.dealt_stream(kMaxRounds + 1);
  running.wires.is_first = party() == roles.first;
  running.wires.first_is_a = roles.first == 0;
  for (int round = 0; round <= kMaxRounds; ++round) {
    running.wires.rounds[round].layout = running.job.layout.at(round);
    if (roles.helper == kHelper) dealt_bits_.at(roles.second) += running.total(round).dealt;
  }
  return running;
}

void Session::help(std::vector<Running>& jobs) {
  std::vector<Outgoing> outgoing;
  for (Running& running : jobs) {
    const auto [helper, first, second] = running.roles;
    if (helper != party()) continue;
    std::vector<std::pair<Buffer, std::size_t>> rests;
    for (int round = 0; round <= running.job.rounds; ++round) {
      RoundWires& wires = running.wires.rounds[round];
      const RoundLayout bits = running.total(round);
      wires.pad = running.keep(draw(first, running.pad_stream(round), bits.pad));
      wires.second_pad = running.keep(draw(second, running.pad_stream(round), bits.pad));
      if (bits.dealt == 0) continue;
      wires.dealt = running.keep(draw(first, running.dealt_stream(round), bits.dealt));
      wires.sent =
          rests.emplace_back(device_.zeros(divide_up(bits.dealt, 64)), divide_up(bits.dealt, 8)).first.data();
    }
    running.job.launch(device_, kHelperPass, running.wires);
    for (const auto& [rest, bytes] : rests) outgoing.push_back({second, device_.download(rest, bytes)});
  }
  if (outgoing.empty()) return;
  device_.wait();
  // Every wait comes before any send, so that it is only ever on messages of finished steps.
  for (const Outgoing& each : outgoing) peers_.throttle(each.to);
  for (Outgoing& each : outgoing) peers_.send(each.to, std::move(each.message), Phase::offline);
}

void Session::receive_dealt(Running& running) {
  const int helper = running.roles.helper;
  for (int round = 0; round <= running.job.rounds; ++round) {
    const std::size_t bits = running.total(round).dealt;
    if (bits == 0) continue;
    running.wires.rounds[round].dealt = running.keep(
        running.wires.is_first ? draw(helper, running.dealt_stream(round), bits) : receive(helper, bits));
  }
}

void Session::evaluate_round(std::vector<Running>& jobs, int round) {
  std::vector<std::pair<Running*, Outgoing>> outgoing;
  for (Running& running : jobs) {
    if (round > running.job.rounds) continue;
    if (round == running.job.rounds) {
      running.job.launch(device_, round, running.wires);
      continue;
    }
    const RoundLayout bits = running.total(round);
    const Buffer sent = device_.zeros(divide_up(bits.opened, 64));
    running.wires.rounds[round].pad =
        running.keep(draw(running.roles.helper, running.pad_stream(round), bits.pad));
    running.wires.rounds[round].sent = running.keep(sent);
    running.job.launch(device_, round, running.wires);
    const int other = running.wires.is_first ? running.roles.second : running.roles.first;
    outgoing.push_back({&running, {other, device_.download(sent, divide_up(bits.opened, 8))}});
  }
  if (outgoing.empty()) return;
  device_.wait();
  for (auto& [running, each] : outgoing) peers_.send(each.to, std::move(each.message), Phase::online);
  for (auto& [running, each] : outgoing) {
    running->wires.rounds[round].received = running->keep(receive(each.to, running->total(round).opened));
  }
}

Buffer Session::draw(int with, std::uint64_t stream, std::size_t bits) {
  if (bits == 0) return {};
  return device_.keystream(with == next_party(party()) ? keys_.next : keys_.previous, stream,
                           divide_up(bits, 64));
}

Buffer Session::receive(int from, std::size_t bits) {
  return device_.upload(divide_up(bits, 8), [&](std::span<std::byte> bytes) { peers_.receive(from, bytes); });
}

}  // namespace tercet::masked
