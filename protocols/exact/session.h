#pragma once

#include <deque>
#include <functional>
#include <string_view>
#include <vector>

#include "core/fiber.h"
#include "protocols/exact/shares.h"
#include "protocols/handshake.h"

namespace tercet::exact {

using Strands = std::vector<std::function<void()>>;

/// Something for each of a party's neighbours. Its first component is the previous party's second, and its
/// second is the next party's first.
template <class Thing>
struct Neighbours {
  Thing previous;
  Thing next;
};

/// Where a step runs. One whose work is less than a wait for a GPU is better off on the host.
enum class Place { device, host };

/// One party's side of one run of a symmetric protocol. All three must make the same calls in the same order.
/// It alone draws pads and sends messages. Once a call has thrown, it can only be destroyed.
class Session {
 public:
  /// The keys must never serve another session. `host` is a CPU, or else `device` itself. No message depends
  /// on that, or on the place of a step.
  Session(Peers& peers, Device& device, Device& host, PairKeys keys);
  ~Session();

  [[nodiscard]] int party() const { return peers_.self(); }
  [[nodiscard]] Device& device(Place place = Place::device) const {
    return place == Place::host ? host_ : device_;
  }
  [[nodiscard]] bool in_strand() const { return current_ != nullptr; }

  /// A new keystream of each key. The next party's `previous` is this party's `next`.
  Neighbours<Buffer> draw(std::size_t previous_words, std::size_t next_words, Place place = Place::device);

  /// Sends the previous party `sent` bytes of `message`, and gives `received` bytes from the next. One round.
  /// The message must be under a pad of the next party's key, which its receiver lacks.
  Buffer pass(const Buffer& message, std::size_t sent, std::size_t received, Place place = Place::device);

  /// pass() for words that the host goes on with. It gives those sent, and then those received. Earlier
  /// downloads from `place` are then readable too, so that all strands share one wait.
  std::array<Indices, 2> pass_to_host(const Buffer& message, Place place);

  /// pass() for words of which only the low bits, as many as the sender gives, may be set.
  Buffer pass_words(const Buffer& words, int bits, std::size_t received, int received_bits, Algebra algebra);

  /// Sends each neighbour a few words, and gives as many from the other. One round.
  Neighbours<Indices> exchange(const Neighbours<Indices>& messages);

  /// Throws `cheating` unless each neighbour has the same `story`, and the same copy of the component that it
  /// should have. One round. It sees only a keyed digest.
  void agree(std::string_view story, const std::array<Indices, 2>& components = {});

  /// Runs `strands` side by side, so that they share rounds, and returns when all have ended. They may call
  /// this again. They take turns on the calling thread, in the same order at every party.
  void together(const Strands& strands);

 private:
  struct Strand;
  struct Outgoing {
    int to;
    SharedBytes message;
  };

  SharedBytes queue_for_previous(const Buffer& message, std::size_t bytes, Place place);
  void await_sending();
  void send_all();

  Peers& peers_;
  Device& device_;
  Device& host_;
  PairKeys keys_;
  std::uint64_t next_stream_ = 0;  // Only ever counts up, so no pad is drawn twice.
  std::vector<Outgoing> outgoing_;
  bool downloading_ = false;  // Some of them are still on their way from the device.

  FiberStacks stacks_;
  Strand* current_ = nullptr;
  std::deque<Strand*> ready_;
  std::deque<Strand*> sending_;
};

}  // namespace tercet::exact
