#pragma once

// What the parties tell each other to keep one schedule. All of it is public: ids, sizes and counts, and
// the words of drafted steps, which their clients have padded.

#include <array>
#include <cstdint>
#include <map>
#include <vector>

#include "api/gave_way.h"
#include "api/methods.h"
#include "net/peers.h"

namespace tercet::schedule {

/// The party that decides, and those that follow it.
inline constexpr int kLeader = kLeadingParty;
inline constexpr std::array<int, 2> kFollowers = {1, 2};

/// Random, so that no batch ever has the session of another.
using BatchId = std::array<std::uint64_t, 2>;

/// What a party allows. The three use the least of theirs.
struct Limits {
  std::uint64_t cache_bytes = 0;  ///< For all its batches together.
  std::uint64_t sequences = 0;    ///< In one batch.
  std::uint64_t pace = 1;         ///< Of its devices, as SharedDecoder takes it.
};

/// Where the leader has put a request.
struct Place {
  BatchId batch{};
  std::uint64_t batch_pages = 0;  ///< The most that the batch may ever hold.
  std::uint64_t sequence = 0;
  std::uint64_t pace = 1;
};

/// What a party says before each step, about the sequences that it holds.
struct Report {
  std::vector<std::uint64_t> withdrawn;  ///< Their clients have left.
  std::vector<std::uint64_t> behind;     ///< Their clients have much still to read.
};

/// The leader's answer, which all three carry out in this order.
struct Plan {
  std::map<std::uint64_t, int> drop;  ///< Each with a party that its client has left, or kGaveWay.
  std::vector<std::uint64_t> join;
  std::vector<std::uint64_t> advance;
  bool end = false;
  std::uint32_t round = 0;  ///< The leader's count before the reports, where the costs of `join` start.
};

/// Each takes one round.
void send(Peers& peers, int to, const Limits& limits);
void send(Peers& peers, int to, const Place& place);
void send(Peers& peers, int to, const Report& report);
void send(Peers& peers, int to, const Plan& plan);
void send_words(Peers& peers, int to, const std::vector<std::uint64_t>& words);
void send_receipt(Peers& peers, int to);  ///< An empty message.

Limits receive_limits(Peers& peers, int from);
Place receive_place(Peers& peers, int from);
Report receive_report(Peers& peers, int from);
Plan receive_plan(Peers& peers, int from);
std::vector<std::uint64_t> receive_words(Peers& peers, int from, std::size_t count);
void receive_receipt(Peers& peers, int from);

}  // namespace tercet::schedule
