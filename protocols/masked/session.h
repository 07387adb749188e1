#pragma once

#include <array>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <optional>
#include <vector>

#include "core/device.h"
#include "core/fiber.h"
#include "net/peers.h"
#include "protocols/handshake.h"
#include "protocols/link_kind.h"
#include "protocols/masked/places.h"
#include "protocols/operations.h"
#include "sharing/masked/lane.h"
#include "sharing/masked/shared.h"

namespace tercet::masked {

/// Who does what in a step. The first evaluator draws its part of dealt values; the second is sent its.
struct Roles {
  int helper = kHelper;
  int first = 0;
  int second = 1;
};

/// A step over many elements, ready to run. protocols/masked/run_step.h builds these.
struct Job {
  std::size_t count = 0;
  int rounds = 0;
  bool shows = false;  ///< What the helper sends has no pad of this session, and goes to both evaluators.
  std::array<RoundLayout, kMaxRounds + 1> layout;
  std::function<void(Device&, int pass, const Wires&, std::size_t count)> launch;  ///< On one tile.
  std::vector<Buffer> buffers;  ///< Those that the step points into, kept alive until it has run.
  std::optional<Roles> roles;   ///< By default party 2 helps, and the evaluators take turns to be second.
};

/// A job is cut into tiles of neighbouring elements, each with about this much in pads, dealings and
/// messages. The messages depend on it, so it is part of the protocol.
inline constexpr std::size_t kTileBytes = std::size_t{8} << 20;

/// One party's side of one run of the masked protocol. All three must make the same calls in the same
/// order. It alone draws pads and sends messages. Once a call has thrown, it can only be destroyed.
class Session {
 public:
  /// The keys must never serve another session.
  Session(Peers& peers, Places places, PairKeys keys, LinkKind link = LinkKind::lan,
          std::size_t tile_bytes = kTileBytes);
  ~Session();

  [[nodiscard]] int party() const { return peers_.self(); }
  [[nodiscard]] const Places& places() const { return places_; }
  [[nodiscard]] Device& device() const { return places_.current(); }
  [[nodiscard]] LinkKind link() const { return link_; }
  [[nodiscard]] Local local() const { return {party(), device()}; }

  /// Public tables at the current place, for whoever made them to use again.
  std::map<Activation, Buffer>& tables() { return tables_.at(places_.on_host() ? 1 : 0); }

  /// While this lives, steps run on the host if that is `wanted`. Strands share their launches, so within one
  /// it does nothing.
  class OnHost {
   public:
    OnHost(Session& session, bool wanted)
        : places_(session.places_),
          before_(places_.move(session.current_ != nullptr ? places_.on_host() : wanted)) {}
    OnHost(const OnHost&) = delete;
    OnHost& operator=(const OnHost&) = delete;
    ~OnHost() { places_.move(before_); }

   private:
    Places& places_;
    bool before_;
  };

  /// Returns once the job has run. Its tiles share its rounds, and one is computed while others travel.
  void run(const Job& job);

  /// Runs `strands` side by side, so that their jobs share rounds, and returns when all have ended. Each
  /// may run any number of jobs and call this again. They take turns on the calling thread, in an order
  /// that depends only on the rounds of their jobs, and so is the same at every party.
  void together(const std::vector<std::function<void()>>& strands);

  /// together(), with a strand for each index below `count`.
  void for_each(std::size_t count, const std::function<void(std::size_t)>& strand);

  /// Runs `body`, during which a helper may hold back what it deals, so that one wait for its device serves
  /// many jobs. `body` must not talk to the peers but through this session.
  void in_bulk(const std::function<void()>& body);

  /// Fresh terms of zero, which hide each party's term from either of the others.
  Terms zero_terms(std::size_t count, int fraction);

  /// Terms of uniform words that no party knows.
  Terms random_terms(std::size_t count);

  /// This party's two replicated components of `x`, to be stored. One round, and a word from each party,
  /// under a share of zero. Not within together().
  std::array<std::vector<Word>, 2> replicate(const Terms& x);

 private:
  struct Tile;
  struct Strand;
  struct Outgoing {
    int to;
    SharedBytes message;
  };

  void await();
  void resume_ready();
  void add_tile(const Job& job, std::size_t first, std::size_t count);
  void start_tiles();
  void help(Tile& tile);
  void send_dealt();
  void send_all(std::vector<Outgoing>& messages, Phase phase);
  void receive_dealt(Tile& tile);
  [[nodiscard]] bool no_job_ends() const;
  void make_due(Tile& tile, bool may_send);
  void draw_for_due();
  void run_due();
  void send_opened();
  bool finish_jobs();
  void exchange_round();
  [[nodiscard]] Fill stream(int with, std::uint64_t number, std::size_t bits) const;
  Buffer draw(int with, std::uint64_t number, std::size_t words);

  Peers& peers_;
  Places places_;
  PairKeys keys_;
  LinkKind link_;
  std::size_t tile_bytes_;
  std::array<std::map<Activation, Buffer>, 2> tables_;
  std::uint64_t next_stream_ = 0;  // Only ever counts up, so no pad is drawn twice.
  std::array<std::size_t, 2> dealt_bits_{};

  std::vector<Outgoing> dealt_;  // Not yet sent.
  std::size_t dealt_bytes_ = 0;
  std::size_t bulk_bytes_ = 0;    // How many may be held back.
  bool dealt_on_device_ = false;  // Some of them are downloads that may not have ended.

  std::vector<Tile*> due_;     // These have all that their next pass reads.
  std::vector<Tile*> unsent_;  // These have written a message, in the order in which it is read.
  std::size_t unsent_bytes_ = 0;

  FiberStacks stacks_;
  Strand* current_ = nullptr;  // Null outside together().
  std::deque<Strand*> ready_;
  std::list<Tile> starting_;
  std::list<Tile> running_;
};

}  // namespace tercet::masked
