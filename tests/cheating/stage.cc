#include "tests/cheating/stage.h"

#include <condition_variable>
#include <random>
#include <thread>

#include "core/error.h"
#include "core/fixed_point.h"

namespace tercet::test::cheating {
namespace {

Key pair_key(unsigned keys, int first_party) {
  return Key(Sha256().add(concat("cheating test ", keys, " ", first_party)).finish());
}

/// Unlike a MemoryNetwork, it still delivers what a party sent before it left.
struct Wires {
  std::mutex mutex;
  std::array<std::condition_variable, kParties> arrived;
  std::array<std::array<std::deque<SharedBytes>, kParties>, kParties> messages;
  std::array<bool, kParties> left{};
};

class End final : public Channel {
 public:
  End(Wires& wires, int party, Actor& actor) : wires_(wires), party_(party), actor_(actor) {}

  ~End() override {
    const std::lock_guard lock(wires_.mutex);
    wires_.left.at(party_) = true;
    for (std::condition_variable& each : wires_.arrived) each.notify_one();
  }

  void send(int to, SharedBytes message, std::uint32_t /*round*/) override {
    message = actor_.outgoing(to, message);
    std::unique_lock lock(wires_.mutex);
    wires_.messages.at(party_).at(to).push_back(std::move(message));
    lock.unlock();
    wires_.arrived.at(to).notify_one();
  }

  std::uint32_t receive(int from, std::span<std::byte> message) override {
    std::unique_lock lock(wires_.mutex);
    std::deque<SharedBytes>& waiting = wires_.messages.at(from).at(party_);
    wires_.arrived.at(party_).wait(lock, [&] { return !waiting.empty() || wires_.left.at(from); });
    if (waiting.empty()) fail(ErrorKind::unavailable, "party ", from, " has left");
    ensure(waiting.front().size == message.size(), "the parties are out of step");
    std::ranges::copy(waiting.front().view(), message.begin());
    waiting.pop_front();
    return 0;
  }

  void throttle(int /*to*/) override {}

 private:
  Wires& wires_;
  int party_;
  Actor& actor_;
};

void ask_client(Trial& trial, Protocol protocol) {
  const auto& [first, second, third] = trial.parties;
  const std::size_t count = std::min({first.released.size(), second.released.size(), third.released.size()});
  try {
    for (std::size_t i = 0; i < count; ++i) {
      trial.accepted.push_back(reconstruct_integers(
          compare_copies({first.released[i], second.released[i], third.released[i]}, protocol)));
    }
  } catch (const Error& error) {
    trial.client_objects = error.kind() == ErrorKind::cheating;
  }
}

}  // namespace

Seat::Seat(Peers& peers, Actor& actor, exact::Programs& programs, const Setting& setting)
    : peers(peers),
      actor(actor),
      protocol(setting.protocol),
      keys{pair_key(setting.keys, previous_party(peers.self())), pair_key(setting.keys, peers.self())},
      programs_(programs),
      setting_(setting) {}

exact::Scheme& Seat::scheme() {
  if (!scheme_)
    scheme_ = exact::make_scheme(protocol, peers, actor.device(), actor.device(), keys, programs_);
  return *scheme_;
}

std::array<exact::Indices, 2> Seat::components(Kind kind, std::size_t count, int bits) {
  ++tensors_;
  std::mt19937_64 secrets(Word{tensors_} << 32 | setting_.secrets);
  std::mt19937_64 pads(~(Word{tensors_} << 32 | setting_.keys));
  std::array<exact::Indices, kParties> all;
  const int third = setting_.third_component;
  for (std::size_t i = 0; i < count; ++i) {
    const Word first = all.at(next_party(third)).emplace_back(pads());
    const Word second = all.at(previous_party(third)).emplace_back(pads());
    all.at(third).push_back(static_cast<Word>(to_signed(secrets(), bits)) - first - second);
  }
  std::array own = {all.at(peers.self()), all.at(next_party(peers.self()))};
  for (exact::Indices& component : own) actor.hold(kind, component);
  return own;
}

Trial Stage::run(const Play& play, const Setting& setting, const Fault& fault) {
  Wires wires;
  Trial trial;
  const auto act = [&](int party) {
    Actor& actor = actors_.at(party);
    actor.begin(fault);
    try {
      End end(wires, party, actor);
      Peers peers(party, end);
      Seat seat(peers, actor, programs_, setting);
      play(seat);
    } catch (const Error& error) {
      actor.conduct.failure = error.kind();
      actor.conduct.message = error.what();
    }
    trial.parties.at(party) = std::move(actor.conduct);
  };
  {
    const std::jthread second(act, 1);
    const std::jthread third(act, 2);
    act(0);
  }
  ask_client(trial, setting.protocol);
  return trial;
}

}  // namespace tercet::test::cheating
