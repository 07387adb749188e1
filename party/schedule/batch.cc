#include "party/schedule/batch.h"

#include <algorithm>
#include <set>
#include <utility>

#include "core/digest.h"
#include "core/error.h"
#include "protocols/meter/meter.h"

namespace tercet::schedule {
namespace {

/// With nothing to advance, the leader looks at its own clients this often, and sends nothing meanwhile. So a
/// pause at a bucket's edge adds no message.
constexpr std::chrono::milliseconds kLookPeriod(1);

/// It then asks the followers again after this long: soon if it is their clients that it waits for.
constexpr std::chrono::milliseconds kBacklogPeriod(20);
constexpr std::chrono::milliseconds kIdlePeriod(2000);

/// After this many rounds a batch takes no more requests, so that its count cannot wrap.
constexpr std::uint32_t kMostRounds = 1U << 31;

/// A client's only request runs for this many tokens before it gives way, and for one to every so many of its
/// prompt's. So replies that take turns get on.
constexpr std::size_t kLeastRun = 16;
constexpr std::size_t kPromptPerToken = 4;

std::string session_name(const BatchId& id) {
  return "batch-" + to_hex(std::as_bytes(std::span(id)));
}

[[noreturn]] void bad_schedule(const char* fault) {
  fail(ErrorKind::cheating, "the schedule of party ", kLeader, ' ', fault);
}

}  // namespace

Batch::Batch(Setup setup, CacheAllocator& allocator, CacheCeiling& ceiling, std::uint64_t sequence,
             Member first)
    : setup_(std::move(setup)), allocator_(allocator), ceiling_(ceiling) {
  add(sequence, std::move(first));
  thread_ = std::jthread([this] { run(); });
}

void Batch::add(std::uint64_t sequence, Member member) {
  const std::lock_guard lock(mutex_);
  if (ending_) throw Error(*ending_);
  if (!arrivals_.emplace(sequence, Held{std::move(member)}).second)
    bad_schedule("gives two requests one number");
  arrived_.notify_all();
}

CacheUse Batch::use() const {
  const std::lock_guard lock(mutex_);
  return use_;
}

void Batch::run() {
  Error ending(ErrorKind::unavailable, "the request's batch ended without it. Try again.");
  std::unique_ptr<SessionChannel> session;
  try {
    session = setup_.open(session_name(setup_.id), setup_.stopping);
    run_steps(*session);
    session->finish();
  } catch (const std::exception& error) {
    const auto* known = dynamic_cast<const Error*>(&error);
    ending = session ? session->abort(error)
                     : Error(known != nullptr ? known->kind() : ErrorKind::internal, error.what());
  }
  session.reset();
  if (ending.kind() == ErrorKind::cheating && setup_.on_cheating) setup_.on_cheating(ending);

  if (setup_.account) allocator_.close(*setup_.account);
  {
    const std::lock_guard lock(mutex_);
    ending_ = ending;
    use_ = {};
  }
  take_arrivals();
  for (const auto& [sequence, held] : members_) held.outbox->fail(ending);
  members_.clear();
  for (const auto& [sequence, held] : arrivals_) held.outbox->fail(ending);
  arrivals_.clear();
  allocator_.release(std::move(setup_.account));
  setup_.model.reset();
  over_ = true;
}

void Batch::run_steps(SessionChannel& session) {
  Peers unmetered(setup_.party, session);
  Meter meter(unmetered, Metering::off);
  Peers& peers = meter.peers();
  CacheCeiling::Peak peak(ceiling_);
  SharedDecoder decoder(setup_.model, peers, session_name(setup_.id), setup_.pages, &meter, setup_.pace);
  Traffic before;  // The first sequences are charged the handshake.
  for (bool first = true;; first = false) {
    session.check();
    Plan plan = setup_.party == kLeader ? lead(peers, first) : follow(peers);
    if (plan.end) return;
    carry_out(plan, {before.bytes, before.online_bytes, plan.round}, decoder,
              [&](std::uint64_t bytes) { peak.reach(bytes, [&] { session.check(); }); });
    pass_words(plan, peers, decoder);
    if (!plan.advance.empty()) {
      for (StepResult& result : step(plan, meter, decoder)) {
        deliver(std::move(result), peers.traffic(), decoder);
      }
    }
    before = peers.traffic();
  }
}

Plan Batch::lead(Peers& peers, bool first) {
  const std::uint32_t round = first ? 0 : peers.traffic().rounds;
  if (round > kMostRounds) allocator_.close(*setup_.account);
  std::array<Report, kParties> reports;
  for (const int follower : kFollowers) reports.at(follower) = receive_report(peers, follower);

  Plan plan = decide(reports);
  const bool has_backlog =
      std::ranges::any_of(reports, [](const Report& each) { return !each.behind.empty(); });
  const auto until = std::chrono::steady_clock::now() + (has_backlog ? kBacklogPeriod : kIdlePeriod);
  while (plan.advance.empty() && plan.drop.empty() && !plan.end && std::chrono::steady_clock::now() < until &&
         !setup_.stopping()) {
    std::unique_lock lock(mutex_);
    arrived_.wait_for(lock, kLookPeriod, [&] { return !arrivals_.empty(); });
    lock.unlock();
    plan = decide(reports);
  }
  plan.round = round;
  for (const int follower : kFollowers) send(peers, follower, plan);
  return plan;
}

/// A follower may report a sequence that has not yet arrived here. It will report it again.
Plan Batch::decide(std::array<Report, kParties> reports) {
  take_arrivals();
  reports[kLeader] = report();
  Plan plan;
  std::set<std::uint64_t> behind;
  for (int party = 0; party < kParties; ++party) {
    behind.insert(reports.at(party).behind.begin(), reports.at(party).behind.end());
    for (const std::uint64_t sequence : reports.at(party).withdrawn) {
      if (members_.contains(sequence)) plan.drop.emplace(sequence, party);
    }
  }
  for (const auto& [sequence, held] : members_) {
    held.reservation->note(standing(held, behind.contains(sequence)));
    if (held.reservation->must_give_way() || held.caller.displaced.stop_requested())
      plan.drop.emplace(sequence, kGaveWay);
    if (plan.drop.contains(sequence)) continue;
    if (!held.start) plan.join.push_back(sequence);
    if (!behind.contains(sequence)) plan.advance.push_back(sequence);
  }
  plan.end = members_.empty() && allocator_.close_if_empty(*setup_.account);
  return plan;
}

/// A resumed reply has its prompt prefilled again, with the tokens so far. The exact protocols generate those
/// again that do not fit the context, and a score starts over.
Standing Batch::standing(const Held& held, bool is_stalled) const {
  const SequenceShape& shape = held.prompt.shape;
  const std::size_t prompt = shape.prompt_end();
  const bool would_replay = traits_of(setup_.model->protocol()).is_exact && !shape.is_kept &&
                            shape.draft == 0 &&
                            std::cmp_greater(prompt + held.results, setup_.model->card().config.max_tokens);
  const bool would_start_over = shape.task != Task::generate || would_replay;
  const bool has_got_on = held.results >= std::max(kLeastRun, prompt / kPromptPerToken);
  return {is_stalled, has_got_on && !would_start_over, would_start_over};
}

Plan Batch::follow(Peers& peers) {
  send(peers, kLeader, report());
  Plan plan = receive_plan(peers, kLeader);
  if (!take_arrivals()) bad_schedule("gives two requests one number");
  return plan;
}

/// Returns false if one has the number of a member, and so stays behind.
bool Batch::take_arrivals() {
  const std::lock_guard lock(mutex_);
  members_.merge(arrivals_);
  return arrivals_.empty();
}

Report Batch::report() const {
  Report report;
  for (const auto& [sequence, held] : members_) {
    if (held.outbox->withdrawn()) report.withdrawn.push_back(sequence);
    if (held.outbox->behind()) report.behind.push_back(sequence);
  }
  return report;
}

Batch::Held& Batch::member(std::uint64_t sequence) {
  const auto found = members_.find(sequence);
  if (found == members_.end()) bad_schedule("names a request that this party does not hold");
  return found->second;
}

/// Takes those out of `plan.advance` that cannot join.
void Batch::carry_out(Plan& plan, const Traffic& before, SharedDecoder& decoder,
                      const std::function<void(std::uint64_t)>& make_room) {
  const auto drop = [&](std::uint64_t sequence, int cause) {
    const std::shared_ptr<Outbox> outbox = member(sequence).outbox;
    remove(sequence, decoder, /*may_keep=*/cause == kLeader);
    outbox->drop(cause);
  };
  for (const auto& [sequence, cause] : plan.drop) drop(sequence, cause);
  for (const std::uint64_t sequence : plan.join) {
    if (join(sequence, decoder, make_room)) {
      member(sequence).start = before;
    } else {
      drop(sequence, kCacheLost);
      std::erase(plan.advance, sequence);
    }
  }
  if (std::ranges::adjacent_find(plan.advance, std::greater_equal()) != plan.advance.end() ||
      !std::ranges::all_of(plan.advance,
                           [&](std::uint64_t each) { return member(each).start.has_value(); })) {
    bad_schedule("advances a request twice, out of order or before its start");
  }
  notice_company();
}

/// Returns false if the parties do not all have the cache that it continues.
bool Batch::join(std::uint64_t sequence, SharedDecoder& decoder,
                 const std::function<void(std::uint64_t)>& make_room) {
  const Held& held = member(sequence);
  if (held.start) bad_schedule("starts a request twice");
  if (use().sequences >= setup_.sequences) bad_schedule("runs more requests than max_sequences allows");
  const std::size_t pages = pages_for(held.prompt.shape);
  const std::uint64_t bytes =
      use().bytes + pages * page_bytes(setup_.model->card(), setup_.model->protocol());
  make_room(bytes);
  const std::optional<KeptCache> kept = setup_.kept->take(held.continues, setup_.model);
  if (!decoder.join(sequence, held.prompt, held.request, held.caller.client, kept ? &*kept : nullptr))
    return false;
  const std::lock_guard lock(mutex_);
  use_ = {use_.pages + pages, bytes, use_.sequences + 1};
  return true;
}

/// They follow the plan at once, so they add no round.
void Batch::pass_words(const Plan& plan, Peers& peers, SharedDecoder& decoder) {
  for (const std::uint64_t sequence : plan.advance) {
    if (!decoder.awaits_words(sequence)) continue;
    Held& held = member(sequence);
    if (setup_.party == kLeader) {
      held.words = held.outbox->words();
      for (const int follower : kFollowers) send_words(peers, follower, held.words);
    } else {
      held.words = receive_words(peers, kLeader, held.prompt.shape.step_words());
    }
    decoder.give_words(sequence, held.words);
  }
}

/// A step's traffic follows from the shapes of all its requests, and which steps were shared from their
/// lengths. So a request's figures are withheld for good once another client is in the batch.
void Batch::notice_company() {
  std::set<std::string_view> certificates;
  for (const auto& [sequence, held] : members_) {
    if (held.start) certificates.insert(held.caller.certificate);
  }
  if (certificates.size() < 2) return;
  for (auto& [sequence, held] : members_) held.hides_cost |= held.start && !held.caller.sees_load;
}

/// A step is metered only if all that it serves came from one client, so none learns the shapes of another's.
std::vector<StepResult> Batch::step(const Plan& plan, Meter& meter, SharedDecoder& decoder) {
  const std::string& client = member(plan.advance.front()).caller.certificate;
  const auto is_its = [&](std::uint64_t sequence) { return member(sequence).caller.certificate == client; };
  if (!std::ranges::all_of(plan.advance, is_its)) return decoder.step(plan.advance);

  Metering most = Metering::off;
  for (const std::uint64_t sequence : plan.advance) most = std::max(most, member(sequence).caller.metering);
  meter.restart(most);
  std::vector<StepResult> results = decoder.step(plan.advance);
  const Readings readings = meter.take();
  for (const std::uint64_t sequence : plan.advance) {
    Held& held = member(sequence);
    held.readings.add(readings, held.caller.metering);
  }
  return results;
}

void Batch::deliver(StepResult result, const Traffic& now, SharedDecoder& decoder) {
  Held& held = member(result.sequence);
  const Traffic start = held.start.value_or(now);
  Traffic traffic;
  if (!held.hides_cost) {
    traffic = {held.admission.bytes + now.bytes - start.bytes,
               held.admission.online_bytes + now.online_bytes - start.online_bytes,
               held.admission.rounds + now.rounds - start.rounds};
  }
  const std::shared_ptr<Outbox> outbox = held.outbox;
  std::optional<Readings> readings;
  const bool is_first = held.results++ == 0;
  if (held.caller.metering != Metering::off && !held.hides_cost && (is_first || result.last))
    readings = result.last ? std::move(held.readings) : Readings{held.readings.operators};
  Delivery delivery = {std::move(result.share), traffic, std::move(readings), std::move(held.words)};
  // First, so that a client that has its last result finds its pages free, and its cache kept.
  if (result.last) remove(result.sequence, decoder, /*may_keep=*/true);
  outbox->put(std::move(delivery), result.last);
}

void Batch::remove(std::uint64_t sequence, SharedDecoder& decoder, bool may_keep) {
  if (const Held& held = member(sequence); held.start) {
    if (may_keep && held.prompt.shape.is_kept) {
      setup_.kept->put({held.request, held.caller.client, setup_.model}, decoder.kept_bytes(sequence),
                       [&] { return decoder.keep(sequence); });
    }
    decoder.leave(sequence);
    const std::size_t pages = pages_for(held.prompt.shape);
    const std::lock_guard lock(mutex_);
    use_ = {use_.pages - pages,
            use_.bytes - pages * page_bytes(setup_.model->card(), setup_.model->protocol()),
            use_.sequences - 1};
  }
  members_.erase(sequence);
}

}  // namespace tercet::schedule
