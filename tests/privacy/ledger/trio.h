#pragma once

// Three parties with a ledger each, and a computation whose answer is nothing but fresh noise.

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <thread>

#include "core/error.h"
#include "core/files.h"
#include "privacy/exchange.h"
#include "privacy/ledger/entries.h"
#include "privacy/release.h"
#include "tests/support/paths.h"

namespace tercet::privacy {

/// Sees each message before it is sent. It may change it, or end the sender by throwing.
using Tamper = std::function<void(int from, int to, std::vector<std::byte>& message)>;

/// What a party sent is delivered even after it has ended, so each of the others gets as far as it can.
class PatientNetwork {
 public:
  class End final : public Channel {
   public:
    End(PatientNetwork& network, int self, const Tamper& tamper)
        : network_(network), self_(self), tamper_(tamper) {}
    End(const End&) = delete;
    End& operator=(const End&) = delete;
    ~End() override {
      const std::lock_guard lock(network_.mutex_);
      network_.ended_.at(self_) = true;
      network_.changed_.notify_all();
    }

    void send(int to, SharedBytes message, std::uint32_t /*round*/) override {
      std::vector<std::byte> bytes(message.view().begin(), message.view().end());
      if (tamper_) tamper_(self_, to, bytes);
      const std::lock_guard lock(network_.mutex_);
      network_.links_.at(self_).at(to).push_back(std::move(bytes));
      network_.changed_.notify_all();
    }

    std::uint32_t receive(int from, std::span<std::byte> message) override {
      auto& link = network_.links_.at(from).at(self_);
      std::unique_lock lock(network_.mutex_);
      network_.changed_.wait(lock, [&] { return !link.empty() || network_.ended_.at(from); });
      if (link.empty()) fail(ErrorKind::unavailable, "party ", from, " has left");
      if (link.front().size() != message.size()) fail(ErrorKind::cheating, "a message has the wrong size");
      std::ranges::copy(link.front(), message.begin());
      link.pop_front();
      return 0;
    }

    void throttle(int /*to*/) override {}

   private:
    PatientNetwork& network_;
    int self_;
    const Tamper& tamper_;
  };

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::array<bool, kParties> ended_{};
  std::array<std::array<std::deque<std::vector<std::byte>>, kParties>, kParties> links_;
};

/// Ends `party` when it has sent this many messages.
inline Tamper dies_after(int party, int messages) {
  return [=, sent = 0](int from, int, std::vector<std::byte>&) mutable {
    if (from == party && sent++ == messages) fail(ErrorKind::unavailable, "killed");
  };
}

inline constexpr Promise kBudget{.epsilon = 3, .delta = 1e-5};
inline const std::string kAccount = "notes";

/// A charge of which `releases` just fit the budget.
inline Charge one_of(int releases) {
  return {.shift_squared = most_shift_squared(kBudget) / (releases + 0.01), .samples = 6};
}

struct Call {
  Charge charge = one_of(1000);
  std::string request_id;
  Tamper tamper;
  std::function<void(int party, Release&, Prepared&)> change;  ///< Of what one party is given.
};

struct Outcome {
  std::array<std::optional<Released>, kParties> released;
  std::array<std::optional<Error>, kParties> errors;

  [[nodiscard]] int shares() const {
    return static_cast<int>(std::ranges::count_if(released, [](const auto& one) { return one.has_value(); }));
  }

  /// Throws what the party threw.
  const Released& at(int party) const {
    if (const auto& one = released.at(party)) return *one;
    const Error error = errors.at(party).value_or(Error(ErrorKind::internal, "no outcome"));
    throw Error(error.kind(), error.what());
  }

  [[nodiscard]] std::uint64_t answer() const {
    return at(0).share.words.at(0) + at(1).share.words.at(0) + at(2).share.words.at(0);
  }
};

class Trio {
 public:
  Trio() {
    for (int party = 0; party < kParties; ++party) reopen(party);
  }

  [[nodiscard]] std::filesystem::path file(int party) const {
    return folder_.path() / concat(party, ".sqlite");
  }
  [[nodiscard]] Ledger& ledger(int party) const { return *ledgers_.at(party); }
  [[nodiscard]] std::uint64_t debits(int party) const { return ledger(party).spending(kAccount).releases; }
  [[nodiscard]] std::array<std::uint64_t, kParties> debits() const {
    return {debits(0), debits(1), debits(2)};
  }
  [[nodiscard]] std::string backup(int party) const { return read_file(file(party)); }

  void reopen(int party) {
    ledgers_.at(party).reset();
    ledgers_.at(party) = std::make_unique<Ledger>(file(party));
  }

  void restore(int party, const std::string& backup) {
    ledgers_.at(party).reset();
    folder_.write(file(party).filename(), backup);
    reopen(party);
  }

  /// Every call names the same session, as a client that is up to no good would.
  Outcome run(const Call& call = {}) const {
    PatientNetwork network;
    Outcome outcome;
    const auto play = [&](int party) {
      PatientNetwork::End end(network, party, call.tamper);
      Peers peers(party, end);
      Prepared prepared{.computation = {.agenda = {"noise"}, .charge = call.charge, .run = noise},
                        .records = 19};
      Release request{.session = "session",
                      .account = Account{&ledger(party), kAccount, kBudget, "collection \"notes\""},
                      .request_id = call.request_id,
                      .prepare = [&] { return prepared; }};
      try {
        if (call.change) call.change(party, request, prepared);
        outcome.released.at(party) = release(peers, request);
      } catch (const Error& error) {
        outcome.errors.at(party) = error;
      }
    };
    std::array threads = {std::thread(play, 0), std::thread(play, 1), std::thread(play, 2)};
    for (std::thread& thread : threads) thread.join();
    return outcome;
  }

  static ResultShare noise(Peers& peers, const ReleaseKeys& keys) {
    announce(peers, 0);
    ResultShare share{.bits = 64, .fraction = 12, .words = {0, 0, 0}};
    fill_keystream(keys.for_noise().next, 0, 0, share.words);
    return share;
  }

 private:
  test::TemporaryFolder folder_;
  std::array<std::unique_ptr<Ledger>, kParties> ledgers_;
};

/// How many messages `party` sends in this call, from empty ledgers.
inline int messages_in(Call call, int party) {
  int sent = 0;
  call.tamper = [&](int from, int, std::vector<std::byte>&) {
    if (from == party) ++sent;
  };
  Trio().run(call).at(party);
  return sent;
}

}  // namespace tercet::privacy
