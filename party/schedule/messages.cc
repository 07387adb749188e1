#include "party/schedule/messages.h"

#include "core/error.h"

namespace tercet::schedule {
namespace {

using Words = std::vector<std::uint64_t>;

constexpr std::uint64_t kLongestList = 1 << 16;
constexpr std::uint64_t kDropCauses = kGaveWay + 1;

/// A receiver must know a message's size, so a list follows a message that has its length. An empty one is
/// sent too, so that a false length is noticed, and not waited on.
Words receive_list(Peers& peers, int from, std::uint64_t count) {
  if (count > kLongestList)
    fail(ErrorKind::cheating, "party ", from, " sent a schedule of an impossible size");
  return receive_words(peers, from, count);
}

}  // namespace

void send_words(Peers& peers, int to, const Words& words) {
  peers.send(to, SharedBytes::copy_of(std::as_bytes(std::span(words))), Phase::online);
}

Words receive_words(Peers& peers, int from, std::size_t count) {
  Words words(count);
  peers.receive(from, std::as_writable_bytes(std::span(words)));
  return words;
}

void send(Peers& peers, int to, const Limits& limits) {
  send_words(peers, to, {limits.cache_bytes, limits.sequences, limits.pace});
}

Limits receive_limits(Peers& peers, int from) {
  const Words words = receive_words(peers, from, 3);
  return {words[0], words[1], words[2]};
}

void send(Peers& peers, int to, const Place& place) {
  send_words(peers, to, {place.batch[0], place.batch[1], place.batch_pages, place.sequence, place.pace});
}

Place receive_place(Peers& peers, int from) {
  const Words words = receive_words(peers, from, 5);
  return {{words[0], words[1]}, words[2], words[3], words[4]};
}

void send(Peers& peers, int to, const Report& report) {
  send_words(peers, to, {report.withdrawn.size(), report.behind.size()});
  send_words(peers, to, report.withdrawn);
  send_words(peers, to, report.behind);
}

Report receive_report(Peers& peers, int from) {
  const Words head = receive_words(peers, from, 2);
  return {receive_list(peers, from, head[0]), receive_list(peers, from, head[1])};
}

void send(Peers& peers, int to, const Plan& plan) {
  Words drop;
  for (const auto& [sequence, party] : plan.drop) drop.push_back(sequence * kDropCauses + party);
  send_words(peers, to, {drop.size(), plan.join.size(), plan.advance.size(), plan.end, plan.round});
  send_words(peers, to, drop);
  send_words(peers, to, plan.join);
  send_words(peers, to, plan.advance);
}

Plan receive_plan(Peers& peers, int from) {
  const Words head = receive_words(peers, from, 5);
  Plan plan = {.end = head[3] != 0, .round = static_cast<std::uint32_t>(head[4])};
  for (const std::uint64_t word : receive_list(peers, from, head[0])) {
    plan.drop[word / kDropCauses] = static_cast<int>(word % kDropCauses);
  }
  plan.join = receive_list(peers, from, head[1]);
  plan.advance = receive_list(peers, from, head[2]);
  return plan;
}

void send_receipt(Peers& peers, int to) {
  send_words(peers, to, {});
}

void receive_receipt(Peers& peers, int from) {
  receive_words(peers, from, 0);
}

}  // namespace tercet::schedule
