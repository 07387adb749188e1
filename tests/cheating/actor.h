#pragma once

// A party that runs the product's own code, and that a test can watch and make lie.

#include <deque>
#include <map>
#include <memory>
#include <optional>

#include "core/device.h"
#include "protocols/batch_share.h"
#include "tercet/error.h"
#include "tests/cheating/faults.h"

namespace tercet::test::cheating {

/// What one party did in one session.
struct Conduct {
  std::vector<Item> items;
  std::vector<ResultShare> released;
  std::optional<ErrorKind> failure;
  std::string message;

  /// How many results it had released when an alteration first made a difference, if one did.
  std::optional<std::size_t> lied_after;

  [[nodiscard]] std::vector<Item> all(Kind kind) const;
};

/// Messages carry no type. An actor tells their kind from the kernels that its device has just run.
class Actor {
 public:
  explicit Actor(int party);

  /// Its forks are watched too.
  [[nodiscard]] Device& device() const { return *device_; }

  /// Starts a session, in which this party makes those of the alterations that are its own.
  void begin(Fault fault);

  /// What to send in place of `message`.
  SharedBytes outgoing(int to, const SharedBytes& message);

  /// For words that go to no peer.
  void hold(Kind kind, std::span<Word> words, int bits = 64);
  void release(ResultShare share);

  Conduct conduct;

 private:
  class Queue;
  struct Expected {
    Kind kind;
    int to;
    Form form;
  };

  void ran(const Launch& launch);
  void drew(const Buffer& previous, const Buffer& next);
  void downloaded(const Buffer& buffer);
  void make(Kind kind, Form form, Word* words);
  void hold(Kind kind, Form form, Word* words);
  void alter(Kind kind, std::size_t index, Manner manner, const Fields& fields);
  Expected identify(int to, std::size_t bytes);

  int party_;
  std::unique_ptr<Device> device_;
  Fault fault_;
  std::map<Kind, std::size_t> made_;
  std::map<Kind, std::size_t> sent_;
  std::deque<Expected> expected_;

  int last_kernel_ = -1;
  Buffer last_draw_;
  const ProofKinds* masking_ = nullptr;  // The proof whose next draw is the pads of its mask.
};

}  // namespace tercet::test::cheating
