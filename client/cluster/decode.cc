#include "client/cluster/decode.h"

#include <algorithm>

#include "api/gave_way.h"
#include "api/readings_wire.h"
#include "client/cluster/refusals.h"

namespace tercet {
namespace {

rpc::Pieces wish_for(int results, std::span<const std::uint64_t> words = {}) {
  v1::DecodeRequest wish;
  wish.set_new_tokens(results);
  wish.mutable_words()->Add(words.begin(), words.end());
  return rpc::encode(wish);
}

}  // namespace

Decoding::Decoding(const Connections& connections, const ClientConfig& config, const RemoteModel& model,
                   const Prompt& prompt, Metering metering, std::span<const int> edges)
    : config_(config),
      protocol_(model.protocol),
      drafts_(prompt.shape.draft > 0),
      calls_(connections, kDecodeMethod, protocol_),
      pads_(prompt.shape),
      wishes_(edges.begin(), edges.end()) {
  wishes_.push_back(prompt.shape.new_tokens);
  const std::array<PromptShare, kParties> shares = share_prompt(prompt, pads_.all());
  auto requests = requests_for<v1::DecodeRequest>(model.name, model.sharing, protocol_);
  session_ = requests[0].session();
  for (int party = 0; party < kParties; ++party) {
    requests.at(party).set_continues(prompt.continues);
    requests.at(party).set_metering(static_cast<std::uint32_t>(metering));
    write_prompt(shares.at(party), requests.at(party));
    own_bytes_ += input_bytes(requests.at(party).input());
  }
  reader_ = std::jthread([this, requests] { read_all(requests); });
  std::unique_lock lock(mutex_);
  await_replies(lock);  // It throws only once the reader has ended.
}

void Decoding::read_all(const std::array<v1::DecodeRequest, kParties>& requests) {
  std::exception_ptr failure;
  try {
    calls_.each([&](int party, rpc::Call& call) {
      if (party == kLeadingParty && (drafts_ || wishes_.size() > 1)) {
        leader_ = &call;
        call.write(rpc::encode(requests.at(party)));
        if (!drafts_) call.write(wish_for(wishes_.front()));
      } else {
        call.write_last(rpc::encode(requests.at(party)));
      }
      read_from(party, call);
    });
  } catch (...) {
    failure = std::current_exception();
  }
  const std::lock_guard lock(mutex_);
  failure_ = failure;
  ended_ = true;
  changed_.notify_all();
}

/// A party that is ahead of the others is read on, since it would take a pause for the client's fault. The
/// schedule keeps it within a few steps of them. Only a caller that is slow itself leaves replies unread.
void Decoding::read_from(int party, rpc::Call& call) {
  for (rpc::Pieces pieces; call.read(pieces);) {
    v1::DecodeReply reply;
    decode_reply(pieces, reply);
    std::unique_lock lock(mutex_);
    if (reply.has_ended_at()) {
      if (wants_no_more_) continue;
      if (reply.ended_at() == kGaveWay || reply.ended_at() == kCacheLost) {
        if (party == kLeadingParty) (reply.ended_at() == kGaveWay ? gave_way_ : lost_cache_) = true;
        continue;
      }
      fail(ErrorKind::unavailable, config_.parties.at(reply.ended_at() % kParties).text(),
           " lost its connection to the client, or gave up waiting for it to read its replies");
    }
    replies_.at(party).push_back(std::move(reply));
    changed_.notify_all();
    changed_.wait(lock, [&] { return cancelled_ || !all_replied(); });
  }
  if (party == kLeadingParty) {
    // A call must not be written to once it is finishing.
    const std::lock_guard lock(mutex_);
    leader_ = nullptr;
  }
  call.finish();
}

bool Decoding::all_replied() const {
  return std::none_of(replies_.begin(), replies_.end(), [](const auto& each) { return each.empty(); });
}

void Decoding::await_replies(std::unique_lock<std::mutex>& lock) {
  changed_.wait(lock, [&] { return ended_ || all_replied(); });
  if (all_replied()) return;
  if (failure_) std::rethrow_exception(failure_);
  if (gave_way_) throw GaveWay(values_);
  if (lost_cache_ && taken_ == 0) throw CacheLost();
  fail(ErrorKind::cheating, "a party ended the request before its last result");
}

std::array<ResultShare, kParties> Decoding::next() {
  std::array<v1::DecodeReply, kParties> replies;
  std::unique_lock lock(mutex_);
  await_replies(lock);
  for (int party = 0; party < kParties; ++party) {
    replies.at(party) = std::move(replies_.at(party).front());
    replies_.at(party).pop_front();
    own_bytes_ += replies.at(party).values().size() + replies.at(party).words_size() * sizeof(std::uint64_t);
  }
  changed_.notify_all();
  lock.unlock();

  if (std::ranges::any_of(replies,
                          [&](const auto& reply) { return !std::ranges::equal(reply.words(), words_); }))
    fail(ErrorKind::cheating, "a party ran a step on other tokens than the client had sent");
  ++taken_;
  values_ += replies[0].count();
  cost_.total = total_traffic(replies, own_bytes_);
  if (drafts_)
    cost_.total.rounds += 2 * (taken_ - 1);  // To the client and back, which the parties do not count.
  cost_.readings = read_readings(replies);
  if (cost_.first.rounds == 0) {
    cost_.first = cost_.total;
    cost_.first_readings = cost_.readings;
  }
  // Every request takes rounds, so a party that reports none withholds its figures.
  if (std::ranges::count(replies, 0U, &v1::DecodeReply::rounds) > 0) cost_ = {};
  cost_.steps = taken_;
  return compare_copies({read_values(replies[0]), read_values(replies[1]), read_values(replies[2])},
                        protocol_);
}

void Decoding::report(const Pacing& pacing) const {
  if (pacing.so_far != nullptr) *pacing.so_far = cost_;
  if (pacing.session != nullptr) *pacing.session = session_;
}

void Decoding::tell_leader(const rpc::Pieces& wish, bool goes_on) {
  const std::lock_guard lock(mutex_);
  wants_no_more_ = !goes_on;
  if (leader_ != nullptr) leader_->write(wish);
}

bool Decoding::answer_pause(bool goes_on) {
  if (wishes_.size() == 1 || taken_ != wishes_.front()) return false;
  if (goes_on) wishes_.pop_front();
  tell_leader(wish_for(wishes_.front()), goes_on);
  return true;
}

void Decoding::answer_step(const std::optional<DraftStep>& step) {
  words_ = step ? pads_.hide(*step) : std::vector<std::uint64_t>();
  own_bytes_ += words_.size() * sizeof(std::uint64_t);
  tell_leader(wish_for(taken_ + (step ? 1 : 0), words_), step.has_value());
}

void Decoding::finish() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return ended_ || all_replied(); });
  if (all_replied()) fail(ErrorKind::cheating, "the parties sent more results than were asked for");
  try {
    if (failure_) std::rethrow_exception(failure_);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::cheating) throw;
  }
}

void Decoding::cancel() {
  calls_.cancel();
  const std::lock_guard lock(mutex_);
  cancelled_ = true;
  changed_.notify_all();
}

SequenceCost take_tokens(Decoding& decoding, const ModelCard& card, const Prompt& prompt,
                         const TokenSink& sink, const Pacing& pacing) {
  for (int count = 1; count <= prompt.shape.new_tokens; ++count) {
    const std::int32_t id = reconstruct_token(card, decoding.next());
    decoding.report(pacing);
    const bool goes_on = sink(id);
    const bool has_paused = decoding.answer_pause(goes_on);
    if (goes_on) continue;
    if (has_paused || count == prompt.shape.new_tokens) break;
    return decoding.cost();
  }
  decoding.finish();
  return decoding.cost();
}

SequenceCost take_steps(Decoding& decoding, const ModelCard& card, const Prompt& prompt, const StepSink& sink,
                        const Pacing& pacing) {
  for (int count = 1;; ++count) {
    const std::vector<std::int32_t> ids =
        reconstruct_tokens(card, decoding.next(), count == 1 ? 1 : prompt.shape.draft + 1);
    decoding.report(pacing);
    const std::optional<DraftStep> next = sink(ids);
    if (count == prompt.shape.new_tokens) break;
    decoding.answer_step(next);
    if (!next) break;
  }
  decoding.finish();
  return decoding.cost();
}

SequenceCost take_logits(Decoding& decoding, const ModelCard& card, const Prompt& prompt,
                         const LogitSink& sink) {
  const std::size_t row = card.config.vocabulary;
  const std::size_t wanted = prompt.ids.size() * row;
  const std::size_t padded = prompt.shape.prompt_tokens * row;
  // The rows of padding are read too, since cancelling at the first would show the text's true length.
  for (std::size_t done = 0; done < padded;) {
    const std::vector<float> logits = reconstruct(decoding.next());
    if (logits.size() % row != 0 || logits.size() > padded - done) {
      fail(ErrorKind::cheating, "the parties returned logits of the wrong size");
    }
    if (done < wanted && !sink(std::span(logits).first(std::min(logits.size(), wanted - done)))) {
      return decoding.cost();
    }
    done += logits.size();
  }
  decoding.finish();
  return decoding.cost();
}

}  // namespace tercet
