#include "party/preprocessing_pool.h"

#include <algorithm>
#include <condition_variable>

#include "api/readings_wire.h"
#include "net/rpc/connection.h"
#include "net/rpc/mesh.h"
#include "party/serve/bounded_request.h"
#include "protocols/meter/meter.h"
#include "sharing/masked/shared.h"

namespace tercet {
namespace {

constexpr std::size_t kMostKinds = 4;
constexpr std::ptrdiff_t kMostOfAKind = 2;

/// How often entries are checked. A refill starts once two checks in a row have found no request.
constexpr std::chrono::milliseconds kPeriod(50);

/// The pauses before a kind is tried again.
constexpr std::chrono::seconds kAfterLostLink(5);
constexpr std::chrono::minutes kAfterTooLarge(30);

static_assert(kDealingBlockBytes == 1 << 20, "prepared_mib is taken for a number of blocks");

/// A block, and its place in the count of those in use.
class Counted {
 public:
  Counted(BlockPool& memory, std::atomic<std::size_t>& count)
      : block_(memory.take(kDealingBlockBytes)), count_(count) {
    ++count_;
  }
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;

  ~Counted() {
    block_.reset();
    --count_;
  }

  [[nodiscard]] std::byte* data() const { return block_.get(); }

 private:
  std::shared_ptr<std::byte> block_;
  std::atomic<std::size_t>& count_;
};

BlockPool::Source heap(std::size_t idle_limit) {
  return {[](std::size_t bytes) { return ::operator new(bytes); },
          [](void* block) { ::operator delete(block); }, idle_limit};
}

/// Counted as the outcome's traffic is.
Readings readings_of(Meter& meter, const Preparation::Outcome& outcome) {
  Readings readings = meter.take();
  if (!outcome.prepared) return readings;
  for (auto& [name, usage] : readings.operators) usage.traffic.online_bytes = usage.traffic.bytes;
  readings.operators["preparation"].traffic.bytes = outcome.traffic.bytes - outcome.traffic.online_bytes;
  return readings;
}

}  // namespace

struct PreprocessingPool::Entry {
  std::string id;
  Kind kind;
  std::weak_ptr<const SharedModel> model;  ///< Expires when the model is replaced, removed or unloaded.
  std::size_t blocks = 0;
  bool ready = false;
  bool gave_way = false;  ///< To a request, before it was ready.
  std::unique_ptr<Preparation> preparation;
  std::unique_ptr<SessionChannel> session;  ///< Never finished, so it fails at the others when this goes.

  [[nodiscard]] bool is_void() const {
    try {
      session->check();
      return model.expired();
    } catch (const Error&) {
      return true;
    }
  }
};

PreprocessingPool::PreprocessingPool(const PartyContext& context, const PartyConfig& config,
                                     std::function<bool()> idle)
    : context_(context),
      idle_(std::move(idle)),
      most_blocks_(config.limits.prepared_mib),
      memory_(std::make_shared<BlockPool>(heap(most_blocks_ * kDealingBlockBytes))) {
  if (most_blocks_ > 0) thread_ = std::jthread([this](const std::stop_token& stop) { tend(stop); });
}

PreprocessingPool::~PreprocessingPool() {
  stopping_ = true;
}

MethodHandler PreprocessingPool::method() {
  return {&kPrepareMethod, [this](rpc::ServerCall& call) { follow(call); }};
}

v1::RunReply PreprocessingPool::serve(const v1::RunRequest& request,
                                      const std::shared_ptr<const SharedModel>& model,
                                      const BatchShare& input, JointCall& joint) {
  const Kind kind = {request.model(),
                     request.sharing(),
                     {parse_task(request.task()), input.records, input.tokens},
                     joint.place().client()};
  std::unique_ptr<Entry> entry;  // Its session stays open until the others have had time to take theirs.
  const Metering metering = read_metering(request.metering());
  Meter meter(joint.peers(), metering);
  const Preparation::Outcome outcome = Preparation::serve(
      *model, meter.peers(), concat(joint.id(), '/', request.sharing()), kind.shape.task, input,
      [&](std::string_view id) {
        entry = take(kind, id);
        return entry ? std::move(entry->preparation) : nullptr;
      },
      &meter);
  if (joint.leads() && most_blocks_ > 0 && input.pooled_from == 0) wish_for({kind, model});
  v1::RunReply reply = to_reply(outcome.share, outcome.traffic);
  reply.set_prepared(outcome.prepared);
  if (metering != Metering::off) write_readings(readings_of(meter, outcome), *reply.mutable_readings());
  return reply;
}

v1::PoolUse PreprocessingPool::use() {
  const std::lock_guard lock(mutex_);
  sweep();
  v1::PoolUse use;
  use.set_ready(entries_.size());
  use.set_used_bytes(blocks_ * kDealingBlockBytes);
  use.set_bytes(most_blocks_ * kDealingBlockBytes);
  use.set_filling(filling_ || next_wish());
  use.set_problem(problem_);
  return use;
}

std::unique_ptr<PreprocessingPool::Entry> PreprocessingPool::open(const std::string& id) {
  auto entry = std::make_unique<Entry>(Entry{.id = id});
  entry->session = context_.open("prepare-" + id, [this, &self = *entry] {
    self.gave_way = context_.party == 0 && !self.ready && !idle_();
    return stopping_ || self.gave_way;
  });
  return entry;
}

void PreprocessingPool::prepare(Entry& entry, const std::shared_ptr<const SharedModel>& model) {
  Peers peers(context_.party, *entry.session);
  entry.model = model;
  entry.preparation = std::make_unique<Preparation>(*model, peers, entry.id, entry.kind.shape, [&] {
    ++entry.blocks;
    return take_block();
  });
}

void PreprocessingPool::store(std::unique_ptr<Entry>& entry) {
  const std::lock_guard lock(mutex_);
  entry->ready = true;
  entries_.push_back(std::move(entry));
  problem_.clear();
}

std::unique_ptr<PreprocessingPool::Entry> PreprocessingPool::take(const Kind& kind, std::string_view id) {
  const std::lock_guard lock(mutex_);
  sweep();
  const auto found = std::ranges::find_if(
      entries_, [&](const auto& each) { return id.empty() ? each->kind == kind : each->id == id; });
  if (found == entries_.end()) return nullptr;
  std::unique_ptr<Entry> entry = std::move(*found);
  entries_.erase(found);
  return entry;
}

std::shared_ptr<std::byte> PreprocessingPool::take_block() {
  const std::lock_guard lock(mutex_);
  if (blocks_ >= most_blocks_) sweep();  // Party 0 may just have made room.
  if (blocks_ >= most_blocks_) {
    fail(ErrorKind::refused, "its prepared_mib of ", most_blocks_,
         " has no room for this request. Raise it in party.toml.");
  }
  const auto counted = std::make_shared<Counted>(*memory_, blocks_);
  return {counted, counted->data()};
}

void PreprocessingPool::follow(rpc::ServerCall& call) {
  if (call.caller().party != 0 || context_.party == 0) {
    fail(ErrorKind::refused, "only party 0 may ask the other two to prepare, and the certificate of \"",
         call.caller().name, "\" is not its");
  }
  const auto request = read_request<v1::PrepareRequest>(call);
  if (request.protocol() != kMaskedProtocol)
    fail(ErrorKind::refused, "it prepares for no protocol but masked");
  context_.policies.allow_protocol(request.model(), Protocol::masked);
  check_id(request.id());
  if (most_blocks_ == 0) fail(ErrorKind::refused, "it has no pool. Set prepared_mib in its party.toml.");
  // Loading it here could unload another model, whose entries party 0 would then ask for again.
  const auto model = context_.catalogue.find_loaded(request.model(), request.sharing());
  if (!model) fail(ErrorKind::refused, "it does not have the model loaded, and waits for its next request");
  std::unique_ptr<Entry> entry = open(request.id());
  try {
    call.write({});
    entry->kind = {request.model(),
                   request.sharing(),
                   {parse_task(request.task()), request.records(), request.tokens()}};
    prepare(*entry, model);
    store(entry);
  } catch (const std::exception& error) {
    // Party 0 hears of it through the session. Giving way to a request is no failure to be logged.
    entry->session->abort(error);
    return;
  }
  call.write({});
}

void PreprocessingPool::tend(const std::stop_token& stop) {
  std::condition_variable_any never;
  std::unique_lock lock(mutex_);
  for (bool was_idle = false; !never.wait_for(lock, stop, kPeriod, [&] { return stop.stop_requested(); });) {
    sweep();
    const bool idle = idle_();
    const std::optional<Wish> wish = std::exchange(was_idle, idle) && idle ? next_wish() : std::nullopt;
    if (!wish) continue;
    filling_ = true;
    lock.unlock();
    try {
      lead(*wish, stop);
    } catch (const std::exception& error) {
      give_up(wish->kind, rpc::attribute(context_.party, error), false);
    }
    lock.lock();
    filling_ = false;
  }
}

void PreprocessingPool::lead(const Wish& wish, const std::stop_token& stop) {
  const std::shared_ptr<const SharedModel> model = wish.model.lock();
  if (!model) return;
  context_.policies.allow_protocol(wish.kind.model, Protocol::masked);
  v1::PrepareRequest request;
  request.set_protocol(kMaskedProtocol);
  request.set_id(random_id());
  request.set_model(wish.kind.model);
  request.set_sharing(wish.kind.sharing);
  request.set_task(std::string(task_name(wish.kind.shape.task)));
  request.set_records(wish.kind.shape.records);
  request.set_tokens(wish.kind.shape.tokens);

  std::unique_ptr<Entry> entry = open(request.id());
  entry->kind = wish.kind;
  const std::array calls = {context_.mesh.dial(1).call(kPrepareMethod.name),
                            context_.mesh.dial(2).call(kPrepareMethod.name)};
  const std::stop_callback hang_up(stop, [&] {
    for (const auto& call : calls) call->cancel();
  });
  bool begun = false;  // From then on, a party refuses only for lack of room.
  try {
    for (const auto& call : calls) call->write_last(rpc::encode(request));
    for (v1::Empty answer; const auto& call : calls) call->expect(answer);
    begun = true;
    prepare(*entry, model);
    for (rpc::Pieces stored; const auto& call : calls) {
      if (call->read(stored)) continue;
      call->finish();
      // It has failed the session, and no message but the reason can come.
      std::byte none{};
      entry->session->receive(masked::kHelper, {&none, 1});
      fail(ErrorKind::cheating, "party 2 sent more than its dealings");
    }
    store(entry);
  } catch (const std::exception& error) {
    const Error first = entry->session->abort(error);
    if (!entry->gave_way) give_up(wish.kind, first, begun && first.kind() == ErrorKind::refused);
    // The others have their room back once their calls end.
    for (rpc::Pieces unread; const auto& call : calls) {
      while (call->read(unread)) {
      }
    }
  }
}

void PreprocessingPool::wish_for(Wish wish) {
  const std::lock_guard lock(mutex_);
  if (const auto known = std::ranges::find(wishes_, wish.kind, &Wish::kind); known != wishes_.end()) {
    if (known->too_large && Clock::now() < known->not_before) wish = *known;
    wishes_.erase(known);
  }
  wishes_.push_front(std::move(wish));
  if (wishes_.size() > kMostKinds) wishes_.pop_back();
}

/// A kind that found no room for its first entry takes that of the kinds which were asked for before it.
void PreprocessingPool::give_up(const Kind& kind, const Error& error, bool no_room) {
  const std::lock_guard lock(mutex_);
  const auto wish = std::ranges::find(wishes_, kind, &Wish::kind);
  if (stopping_ || wish == wishes_.end()) return;
  if (no_room && find(kind) == nullptr) {
    const auto is_older = [&](const auto& entry) {
      return std::ranges::find(wish, wishes_.end(), entry->kind, &Wish::kind) != wishes_.end();
    };
    if (entries_.remove_if(is_older) > 0) return;
  }
  wish->too_large = no_room && entries_.empty();
  wish->not_before =
      error.kind() == ErrorKind::unavailable ? Clock::now() + kAfterLostLink : Clock::time_point::max();
  if (wish->too_large) wish->not_before = Clock::now() + kAfterTooLarge;
  if (std::exchange(problem_, error.what()) != error.what()) {
    context_.log(LogLevel::warning, concat("could not prepare for model ", kind.model, ": ", problem_));
  }
}

void PreprocessingPool::sweep() {
  wishes_.remove_if([](const Wish& each) { return each.model.expired(); });
  entries_.remove_if([&](const auto& each) {
    return each->is_void() ||
           (context_.party == 0 && std::ranges::count(wishes_, each->kind, &Wish::kind) == 0);
  });
}

const PreprocessingPool::Entry* PreprocessingPool::find(const Kind& kind) const {
  const auto found = std::ranges::find_if(entries_, [&](const auto& each) { return each->kind == kind; });
  return found == entries_.end() ? nullptr : found->get();
}

/// Every kind gets one entry before any gets two.
std::optional<PreprocessingPool::Wish> PreprocessingPool::next_wish() const {
  for (std::ptrdiff_t held = 0; held < kMostOfAKind; ++held) {
    for (const Wish& wish : wishes_) {
      const auto is_such = [&](const auto& each) { return each->kind == wish.kind; };
      if (Clock::now() < wish.not_before || std::ranges::count_if(entries_, is_such) != held) continue;
      if (held == 0 || blocks_ + find(wish.kind)->blocks <= most_blocks_) return wish;
    }
  }
  return std::nullopt;
}

}  // namespace tercet
