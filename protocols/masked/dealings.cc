#include "protocols/masked/dealings.h"

#include <algorithm>

#include "core/error.h"
#include "sharing/masked/shared.h"

namespace tercet::masked {

void Dealer::send(int to, SharedBytes message, std::uint32_t /*round*/) {
  std::vector<std::byte>& block = blocks_.at(to);
  for (std::span<const std::byte> rest = message.view(); !rest.empty();) {
    const auto part = rest.first(std::min(rest.size(), kDealingBlockBytes - block.size()));
    block.insert(block.end(), part.begin(), part.end());
    rest = rest.subspan(part.size());
    if (block.size() == kDealingBlockBytes) send_block(to);
  }
}

std::uint32_t Dealer::receive(int /*from*/, std::span<std::byte> /*message*/) {
  fail(ErrorKind::internal, "a step in which the helper receives cannot be run ahead of time");
}

void Dealer::finish() {
  for (const int evaluator : {0, 1}) send_block(evaluator);
}

void Dealer::send_block(int to) {
  std::vector<std::byte>& block = blocks_.at(to);
  const std::uint64_t size = block.size();
  peers_.throttle(to);
  peers_.send(to, SharedBytes::copy_of(std::as_bytes(std::span(&size, 1))), Phase::offline);
  if (size != 0) peers_.send(to, SharedBytes::copy_of(block), Phase::offline);
  block.clear();
}

Dealings::Dealings(Peers& peers, const BlockSource& source) {
  for (std::uint64_t size = kDealingBlockBytes; size == kDealingBlockBytes; left_ += size) {
    peers.receive(kHelper, std::as_writable_bytes(std::span(&size, 1)));
    if (size > kDealingBlockBytes) fail(ErrorKind::cheating, "party 2 sent a block that is too large");
    if (size != 0) peers.receive(kHelper, {blocks_.emplace_back(source()).get(), size});
  }
}

void Dealings::take(std::span<std::byte> message, ThreadPool& threads) {
  ensure(message.size() <= left_, "a request needs more dealings than were prepared for it");
  left_ -= message.size();
  constexpr std::size_t kPieceBytes = 128 << 10;
  threads.for_each(message.size(), kPieceBytes, [&](std::size_t begin, std::size_t end) {
    while (begin < end) {
      const std::size_t within = (offset_ + begin) % kDealingBlockBytes;
      const std::size_t size = std::min(end - begin, kDealingBlockBytes - within);
      std::copy_n(blocks_[(offset_ + begin) / kDealingBlockBytes].get() + within, size, &message[begin]);
      begin += size;
    }
  });
  for (offset_ += message.size(); offset_ >= kDealingBlockBytes; offset_ -= kDealingBlockBytes)
    blocks_.pop_front();
}

}  // namespace tercet::masked
