#include "privacy/release.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "privacy/coin_toss.h"
#include "privacy/exchange.h"
#include "privacy/ledger/entries.h"
#include "privacy/ledger/named_locks.h"

namespace tercet::privacy {
namespace {

Digest hash_of(std::string_view text) {
  return Sha256().add(text).finish();
}

/// Returns once both peers have said that they too have reached `step`, with the same `subject`.
void confirm(Peers& peers, std::string_view step, const Digest& subject) {
  const Digest own = Sha256().add("tercet release step 1").add(subject).add(step).finish();
  const std::array<Digest, kParties> said = announce(peers, own);
  for (int party = 0; party < kParties; ++party) {
    if (said.at(party) != own) {
      fail(ErrorKind::cheating, "parties ", peers.self(), " and ", party, " disagree about ", step);
    }
  }
}

/// Checks that the parties were asked for the same thing, before any of them locks or shows an account.
/// Returns a hash of that and of a nonce from each, which no other call has, whatever session a client names.
Digest greet(Peers& peers, const Release& request) {
  struct Greeting {
    Digest account{};
    Digest request{};
    Digest nonce{};
  } own;
  if (request.account) {
    own.account = Sha256().add(bytes_of(request.account->budget)).add(request.account->name).finish();
  }
  own.request = Sha256()
                    .add("tercet release 1")
                    .add(hash_of(request.session))
                    .add(hash_of(request.request_id))
                    .add(request.parameters)
                    .finish();
  random_bytes(own.nonce);
  const std::array<Greeting, kParties> said = announce(peers, own);
  for (int party = 0; party < kParties; ++party) {
    const auto require = [&](bool agreed, const char* what) {
      if (!agreed) fail(ErrorKind::cheating, "parties ", peers.self(), " and ", party, what);
    };
    require(said.at(party).request == own.request, " were given different requests");
    require(said.at(party).account == own.account,
            " would charge different accounts, or have different budgets");
  }
  return Sha256().add(bytes_of(said)).finish();
}

struct Agreement {
  Digest hash;
  PairKeys keys;
};

Agreement agree(Peers& peers, const Digest& call, const Digest& position, const Prepared& prepared) {
  const Digest hash = Sha256()
                          .add("tercet agreement 1")
                          .add(call)
                          .add(position)
                          .add(hash_of(prepared.computation.agenda.request))
                          .add(hash_of(prepared.record_set))
                          .add(bytes_of(prepared.records))
                          .add(bytes_of(prepared.computation.charge))
                          .finish();
  Agenda agenda = prepared.computation.agenda;
  agenda.request = to_hex(hash);
  return {hash, agree_on_keys(peers, agenda)};
}

/// To four digits, so that asking for what an error offers succeeds.
double rounded_down(double epsilon) {
  const double unit = std::pow(10, std::floor(std::log10(epsilon)) - 3);
  return std::floor(epsilon / unit) * unit;
}

std::string what_is_left(const Charge& spent, const Charge& wanted, const Promise& budget) {
  const double pure = budget.epsilon - spent.pure_epsilon;
  if (spent.samples == 0 && wanted.samples == 0 && pure >= kLeastEpsilon) {
    return concat("Randomised labels can still have epsilon ", rounded_down(pure), " in all.");
  }
  if ((spent + wanted).shift_squared <= most_shift_squared(budget)) {
    return "So small a delta does not cover this many noised values: ask for fewer.";
  }
  const double epsilon = affordable_epsilon(spent, budget);
  if (epsilon <= 0) return "Nothing is left.";
  return concat("One more result with Gaussian noise can have epsilon ", rounded_down(epsilon),
                " at that delta.");
}

/// One party's side of a release from an account, while it has the account's turn.
class ChargedRelease {
 public:
  ChargedRelease(Peers& peers, const Release& request, const Account& account, const Digest& call)
      : peers_(peers),
        request_(request),
        account_(account),
        ledger_(*account.ledger),
        shelf_(account.shelf),
        call_(call),
        request_hash_(request.request_id.empty() ? Digest{} : hash_of(request.request_id)),
        lock_(ledger_.locks(), peers, account.name, request.check),
        entries_(ledger_.entries(account.name)) {}

  Released run() {
    const std::vector<Entry> copied = reconcile(peers_, entries_);
    ledger_.copy(account_.name, copied);
    if (!copied.empty() && request_.on_copied) request_.on_copied(copied.size());
    const Digest position = entries_.position();
    confirm(peers_, "what has been spent", position);

    std::optional<StoredAnswer> stored = is_stored() ? common_answer() : std::nullopt;
    const bool repeated = stored.has_value();
    StoredAnswer answer = stored ? std::move(*stored) : compute_and_debit(position);
    bind_debit(answer);
    return {.share = std::move(answer.share),
            .records = answer.records,
            .repeated = repeated,
            .spending = entries_.spending()};
  }

 private:
  [[nodiscard]] bool is_stored() const { return !request_.request_id.empty(); }

  /// After this the answer's debit pays for no other. Without a request id it never does.
  void bind_debit(const StoredAnswer& answer) {
    if (!is_stored()) return;
    ledger_.open(account_.name, answer);
    confirm(peers_, "the answer to give", answer.agreement);
  }

  /// The stored answer, if all three hold the same one and its debit has paid for no other.
  std::optional<StoredAnswer> common_answer() {
    if (entries_.conflicts(request_hash_, request_.parameters)) {
      fail(ErrorKind::bad_input, account_.title, " has had the request id \"", request_.request_id,
           "\" with other parameters. Repeat those, or choose a new id.");
    }
    std::optional<StoredAnswer> answer = shelf_ != nullptr ? shelf_->find(request_hash_) : std::nullopt;
    if (!answer) answer = ledger_.answer(account_.name, request_hash_);
    Digest held{};
    if (answer && entries_.may_open(answer->debit, answer->agreement)) held = answer->agreement;
    if (announce(peers_, held) != std::array{held, held, held}) held = {};
    // One party could have told the other two different things.
    confirm(peers_, "whether an answer is stored", held);
    if (held == Digest{}) return std::nullopt;
    return answer;
  }

  [[nodiscard]] std::uint64_t stored_bytes() const {
    return ledger_.stored_bytes(account_.name, request_hash_) +
           (shelf_ != nullptr ? shelf_->bytes(request_hash_) : 0);
  }

  /// Whether a new answer goes on the shelf, and not in the ledger.
  bool is_for_shelf() {
    if (!is_stored() || (account_.overflows && shelf_ == nullptr)) return false;
    const bool is_full = stored_bytes() >= account_.most_stored_bytes;
    if (account_.overflows) {
      const bool has_room = announce(peers_, std::uint8_t{is_full}) == std::array<std::uint8_t, kParties>{};
      confirm(peers_, "where to store the answer", hash_of(has_room ? "shelf" : "ledger"));
      return has_room;
    }
    if (is_full) {
      fail(ErrorKind::refused, account_.title,
           " has no room for another stored answer, so nothing was charged. Release without a request id.");
    }
    return shelf_ != nullptr;
  }

  StoredAnswer compute_and_debit(const Digest& position) {
    const bool is_shelved = is_for_shelf();
    const Prepared prepared = request_.prepare();
    // Agreement comes before the filter, so that the three refuse alike or not at all.
    const Agreement agreement = agree(peers_, call_, position, prepared);
    const Entry wanted{.agreement = agreement.hash,
                       .request = request_hash_,
                       .parameters = request_.parameters,
                       .charge = prepared.computation.charge,
                       .records = prepared.records};
    ensure(wanted.valid(), "the charge of a release is negative, too large or not a number");
    if (entries_.by_id().size() >= kMostEntries) {
      fail(ErrorKind::refused, account_.title,
           " has made as many releases as a ledger holds for one account");
    }
    const Charge spent = entries_.spending().charge;
    const Entry debit = entries_.unused_debit(wanted).value_or(wanted);
    // An unused debit is checked too: it may be one that a peer made up, or the budget may have been lowered.
    entries_.add(debit);
    if (!within(entries_.spending().charge, account_.budget)) refuse(spent, wanted.charge);

    const auto pay = [&](const StoredAnswer* answer) {
      if (request_.check) request_.check();
      if (!ledger_.debit(account_.name, account_.budget, debit, answer))
        refuse(ledger_.spending(account_.name).charge, wanted.charge);
      confirm(peers_, "the debit", Sha256().add(agreement.hash).add(debit.id()).finish());
    };
    StoredAnswer answer{.debit = debit.id(), .agreement = agreement.hash, .records = prepared.records};
    const auto draw = [&] {
      // A cheater knows part of the noise from its keys, and could stop each draw that it dislikes. So the
      // debit is spent for good before the draw.
      if (detects_cheating(request_.protocol)) {
        if (request_.outlast_caller) request_.outlast_caller();
        pay(nullptr);
        bind_debit(answer);
      }
      return noise_keys(peers_, agreement.keys, request_.protocol);
    };
    answer.share = prepared.computation.run(peers_, {agreement.keys, draw});
    if (prepared.noised_records) answer.records = prepared.noised_records();
    pay(is_stored() && !is_shelved ? &answer : nullptr);
    if (is_shelved) shelf_->keep(request_hash_, answer);
    return answer;
  }

  [[noreturn]] void refuse(const Charge& spent, const Charge& wanted) const {
    const Promise& budget = account_.budget;
    fail(ErrorKind::refused, account_.title,
         " has too little privacy budget for this release: it has spent epsilon ",
         spent_epsilon(spent, budget.delta), " of ", budget.epsilon, " at delta ", budget.delta, ". ",
         what_is_left(spent, wanted, budget));
  }

  Peers& peers_;
  const Release& request_;
  const Account& account_;
  Ledger& ledger_;
  AnswerShelf* shelf_;
  Digest call_;
  Digest request_hash_;
  JointLock lock_;
  Entries entries_;
};

}  // namespace

Released release(Peers& peers, const Release& request) {
  const Digest call = greet(peers, request);
  if (request.account) {
    check_promise(request.account->budget);
    return ChargedRelease(peers, request, *request.account, call).run();
  }
  const Prepared prepared = request.prepare();
  const Agreement agreement = agree(peers, call, {}, prepared);
  const auto draw = [&] { return noise_keys(peers, agreement.keys, request.protocol); };
  Released released{.share = prepared.computation.run(peers, {agreement.keys, draw}),
                    .records = prepared.records};
  confirm(peers, "the answer to give", agreement.hash);
  return released;
}

}  // namespace tercet::privacy
