#include "client/cluster/decode.h"

#include <algorithm>

#include "party/readings_wire.h"

namespace tercet {

Decoding::Decoding(const Connections& connections, const ClientConfig& config, const RemoteModel& model,
                   const Prompt& prompt, Metering metering)
    : config_(config), protocol_(model.protocol), calls_(connections, kDecodeMethod, protocol_) {
  const std::array<PromptShare, kParties> shares = share_prompt(prompt);
  auto requests = requests_for<v1::DecodeRequest>(model.name, model.sharing, protocol_);
  for (int party = 0; party < kParties; ++party) {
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
      call.write_last(rpc::encode(requests.at(party)));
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
    if (reply.has_ended_at()) {
      fail(ErrorKind::unavailable, config_.parties.at(reply.ended_at() % kParties).text(),
           " lost its connection to the client, or gave up waiting for it to read its replies");
    }
    std::unique_lock lock(mutex_);
    replies_.at(party).push_back(std::move(reply));
    changed_.notify_all();
    changed_.wait(lock, [&] { return cancelled_ || !all_replied(); });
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
  fail(ErrorKind::cheating, "a party ended the request before its last result");
}

std::array<ResultShare, kParties> Decoding::next() {
  std::array<v1::DecodeReply, kParties> replies;
  std::unique_lock lock(mutex_);
  await_replies(lock);
  for (int party = 0; party < kParties; ++party) {
    replies.at(party) = std::move(replies_.at(party).front());
    replies_.at(party).pop_front();
    own_bytes_ += replies.at(party).values().size();
  }
  changed_.notify_all();
  lock.unlock();

  cost_.total = total_traffic(replies, own_bytes_);
  cost_.readings = read_readings(replies);
  if (cost_.first.rounds == 0) {
    cost_.first = cost_.total;
    cost_.first_readings = cost_.readings;
  }
  return compare_copies({read_values(replies[0]), read_values(replies[1]), read_values(replies[2])},
                        protocol_);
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
                         const TokenSink& sink) {
  // The parties do not know how much of the prompt is padding, so they cannot see the context fill.
  const auto room = card.config.max_tokens - std::ssize(prompt.ids) + 1;
  for (int token = 0; token < prompt.shape.new_tokens; ++token) {
    if (token == room) return decoding.cost();
    if (!sink(reconstruct_token(card, decoding.next()))) return decoding.cost();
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
