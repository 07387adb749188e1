#include "party/schedule/scheduler.h"

#include <algorithm>

#include "core/digest.h"
#include "party/serve/admission.h"

namespace tercet::schedule {
namespace {

/// Confirmed with each request, so parties that schedule differently never start a batch.
constexpr const char* kVersion = "schedule 5 ";

Limits agree_on_limits(Peers& peers, Limits least) {
  for (const int follower : kFollowers) {
    const Limits limits = receive_limits(peers, follower);
    least = {std::min(least.cache_bytes, limits.cache_bytes), std::min(least.sequences, limits.sequences),
             std::min(least.pace, limits.pace)};
  }
  return least;
}

}  // namespace

std::string admission_session(const std::string& request) {
  const Digest digest = Sha256().add(request).finish();
  return "request-" + to_hex(std::span(digest).first(16));
}

std::optional<int> Scheduler::serve(const Request& request) {
  const auto outbox = std::make_shared<Outbox>(options_.backlog_bytes, request.wanted);
  try {
    admit(request, outbox);
    const std::optional<int> left_at = outbox->drain(options_.party, request.reader);
    outbox->withdraw();
    return left_at;
  } catch (...) {
    outbox->withdraw();
    throw;
  }
}

void Scheduler::admit(const Request& request, const std::shared_ptr<Outbox>& outbox) {
  bool committed = false;
  const std::unique_ptr<SessionChannel> session = options_.open(
      admission_session(request.id), [&] { return stopping_ || (!committed && request.reader.gone()); });
  try {
    request.enter([&] { session->check(); });
    const Request::Job job = request.prepare();
    Peers peers(options_.party, *session);
    job.model->confirm(peers, concat(kVersion, request.id, ' ', job.continues), job.prompt);

    if (options_.party == kLeader) {
      auto reservation = std::make_unique<CacheAllocator::Reservation>(
          allocator_,
          Need{job.model, page_bytes(job.model->card(), job.model->protocol()), pages_for(job.prompt.shape),
               agree_on_limits(peers, options_.limits), job.caller.client},
          [&] {
            session->check();
            if (job.caller.displaced.stop_requested()) fail_displaced();
          });
      const Place place = reservation->place();
      committed = true;
      for (const int follower : kFollowers) send(peers, follower, place);
      for (const int follower : kFollowers) receive_receipt(peers, follower);
      add(job.model, place,
          {request.id, job.prompt, job.caller, job.continues, outbox, peers.traffic(),
           std::move(reservation)});
    } else {
      committed = true;
      send(peers, kLeader, options_.limits);
      const Place place = receive_place(peers, kLeader);
      add(job.model, place, {request.id, job.prompt, job.caller, job.continues, outbox, peers.traffic()});
      send_receipt(peers, kLeader);
    }
    session->finish();
  } catch (const std::exception& error) {
    throw session->abort(error);
  }
}

void Scheduler::add(std::shared_ptr<const SharedModel> model, const Place& place, Member member) {
  const std::lock_guard lock(mutex_);
  if (const auto found = batches_.find(place.batch); found != batches_.end()) {
    // Or the leader could have a request served by other weights, or under a weaker protocol.
    if (!found->second.runs(*model)) {
      fail(ErrorKind::cheating, "party ", kLeader,
           " put a request into the batch of another model or protocol");
    }
    found->second.add(place.sequence, std::move(member));
    return;
  }
  std::erase_if(batches_, [](const auto& each) { return each.second.over(); });
  Batch::Setup setup = {.party = options_.party,
                        .model = std::move(model),
                        .id = place.batch,
                        .pages = place.batch_pages,
                        .sequences = options_.limits.sequences,
                        .pace = std::min(place.pace, options_.limits.pace),
                        .open = options_.open_batch,
                        .stopping = [this] { return stopping_.load(); },
                        .account = member.reservation ? member.reservation->account() : nullptr,
                        .on_cheating = options_.on_cheating,
                        .kept = &kept_};
  batches_.try_emplace(place.batch, std::move(setup), allocator_, ceiling_, place.sequence,
                       std::move(member));
}

CacheUse Scheduler::use() const {
  const std::lock_guard lock(mutex_);
  CacheUse total;
  for (const auto& [id, batch] : batches_) {
    const CacheUse use = batch.use();
    total = {total.pages + use.pages, total.bytes + use.bytes, total.sequences + use.sequences};
  }
  total.kept_bytes = kept_.bytes();
  return total;
}

}  // namespace tercet::schedule
