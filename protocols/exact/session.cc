#include "protocols/exact/session.h"

#include <cstring>
#include <utility>

#include "core/error.h"
#include "core/strands.h"
#include "sharing/launch.h"

namespace tercet::exact {

struct Session::Strand : tercet::Strand {
  using tercet::Strand::Strand;
};

Session::Session(Peers& peers, Device& device, Device& host, PairKeys keys)
    : peers_(peers), device_(device), host_(host), keys_(std::move(keys)) {}

Session::~Session() = default;

Neighbours<Buffer> Session::draw(std::size_t previous_words, std::size_t next_words, Place place) {
  const std::uint64_t stream = next_stream_++;
  if (previous_words + next_words == 0) return {};
  const std::vector<Buffer> drawn = device(place).fill(
      std::array{Fill{&keys_.previous, stream, previous_words}, Fill{&keys_.next, stream, next_words}});
  return {drawn[0], drawn[1]};
}

Buffer Session::pass(const Buffer& message, std::size_t sent, std::size_t received, Place place) {
  if (sent > 0) queue_for_previous(message, sent, place);
  await_sending();
  if (received == 0) return {};
  return device(place).upload(
      received, [&](std::span<std::byte> bytes) { peers_.receive(next_party(party()), bytes); });
}

std::array<Indices, 2> Session::pass_to_host(const Buffer& message, Place place) {
  const SharedBytes sent = queue_for_previous(message, message.size() * sizeof(Word), place);
  await_sending();
  std::array words = {Indices(message.size()), Indices(message.size())};
  std::memcpy(words[0].data(), sent.data.get(), sent.size);
  peers_.receive(next_party(party()), std::as_writable_bytes(std::span(words[1])));
  return words;
}

Buffer Session::pass_words(const Buffer& words, int bits, std::size_t received, int received_bits,
                           Algebra algebra) {
  Buffer message;
  if (words.size() > 0) {
    message = device_.allocate(divide_up(words.size() * bits, 64));
    launch(device_, PackWords{words.data(), words.size(), bits, message.data()}, message.size(), 4);
  }
  const Buffer packed =
      pass(message, divide_up(words.size() * bits, 8), divide_up(received * received_bits, 8));
  if (received == 0) return {};
  Buffer out = device_.allocate(received);
  launch(device_, UnpackWords{algebra, packed.data(), received_bits, out.data()}, received);
  return out;
}

Neighbours<Indices> Session::exchange(const Neighbours<Indices>& messages) {
  const auto send = [&](int to, const Indices& words) {
    if (!words.empty()) outgoing_.push_back({to, SharedBytes::copy_of(std::as_bytes(std::span(words)))});
  };
  const auto receive = [&](int from, std::size_t size) {
    Indices words(size);
    if (size > 0) peers_.receive(from, std::as_writable_bytes(std::span(words)));
    return words;
  };
  send(previous_party(party()), messages.previous);
  send(next_party(party()), messages.next);
  await_sending();
  return {receive(previous_party(party()), messages.next.size()),
          receive(next_party(party()), messages.previous.size())};
}

void Session::agree(std::string_view story, const std::array<Indices, 2>& components) {
  const auto digest_of = [&](const Key& key, const Indices& component) {
    const Digest digest = Sha256()
                              .add("tercet agreement 1")
                              .add(key.expose_secret())
                              .add(concat(next_stream_, " ", story.size(), " ", story))
                              .add(std::as_bytes(std::span(component)))
                              .finish();
    Indices words(sizeof digest / sizeof(Word));
    std::memcpy(words.data(), digest.data(), sizeof digest);
    return words;
  };
  const Neighbours<Indices> own = {digest_of(keys_.previous, components[0]),
                                   digest_of(keys_.next, components[1])};
  ++next_stream_;
  const Neighbours<Indices> theirs = exchange(own);
  if (theirs.previous == own.previous && theirs.next == own.next) return;
  fail(ErrorKind::cheating, "someone is cheating: parties ", party(), " and ",
       theirs.next == own.next ? previous_party(party()) : next_party(party()),
       " differ on the step to run, or hold inconsistent shares");
}

void Session::together(const Strands& strands) {
  run_strands(stacks_, current_, ready_, strands, [this] {
    while (!ready_.empty()) {
      resume_strands(current_, ready_);
      // Each strand receives as soon as it resumes, and so in the order in which the messages were queued.
      send_all();
      ready_.swap(sending_);
    }
  });
}

SharedBytes Session::queue_for_previous(const Buffer& message, std::size_t bytes, Place place) {
  downloading_ = downloading_ || &device(place) == &device_;
  outgoing_.push_back({previous_party(party()), device(place).download(message, bytes)});
  return outgoing_.back().message;
}

void Session::await_sending() {
  if (current_ == nullptr) return send_all();
  sending_.push_back(current_);
  current_->fiber.pause();
}

void Session::send_all() {
  if (std::exchange(downloading_, false)) device_.wait();
  for (Outgoing& each : outgoing_) peers_.send(each.to, std::move(each.message), Phase::online);
  outgoing_.clear();
}

}  // namespace tercet::exact
