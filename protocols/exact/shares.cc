#include "protocols/exact/shares.h"

#include <algorithm>

#include "core/error.h"
#include "sharing/launch.h"

namespace tercet::exact {
namespace {

Buffer upload_sources(Device& device, const Indices& sources, std::size_t limit) {
  ensure(std::ranges::all_of(sources, [&](Word source) { return source < limit || source == kNowhere; }),
         "an element lies beyond its tensor");
  return device.upload_words(sources);
}

}  // namespace

Parts Parts::allocate(Device& device, int count, std::size_t size) {
  const Buffer all = device.allocate(count * element_count({size}));
  return {{all.slice(0, size), count == 1 ? Buffer{} : all.slice(size, size)}};
}

Parts Parts::slice(std::size_t first, std::size_t size) const {
  return {{words[0].slice(first, size), count() == 1 ? Buffer{} : words[1].slice(first, size)}};
}

void check_ring(int ring) {
  if (ring >= 1 && ring <= 64) return;
  fail(ErrorKind::bad_input, "this model's number plan asks for a ring of ", ring,
       " bits, where 1 to 64 are possible");
}

Runs::Runs(std::size_t count, std::size_t length) {
  for (std::size_t run = 0; run < count; ++run) append(length);
}

std::size_t Runs::longest() const {
  std::size_t most = 0;
  for (std::size_t run = 0; run < count(); ++run) most = std::max(most, length(run));
  return most;
}

Indices Runs::owners() const {
  Indices owners;
  owners.reserve(elements());
  for (std::size_t run = 0; run < count(); ++run) owners.insert(owners.end(), length(run), run);
  return owners;
}

Parts gather(Device& device, const Parts& x, Axes axes) {
  Parts out;
  for (int part = 0; part < x.count(); ++part)
    out.words.at(part) = gather_words(device, x.words.at(part), axes);
  return out;
}

Parts take(Device& device, const Parts& x, const Indices& sources) {
  const Buffer list = upload_sources(device, sources, x.size());
  Parts out = Parts::allocate(device, x.count(), sources.size());
  launch(device, TakeElements{x.source(), list.data(), out.target()}, out.size());
  return out;
}

Parts join(Device& device, std::span<const Parts> pieces) {
  if (pieces.size() == 1) return pieces.front();
  std::size_t size = 0;
  for (const Parts& piece : pieces) size += piece.size();
  Parts out = Parts::allocate(device, pieces.front().count(), size);
  size = 0;
  for (const Parts& piece : pieces) {
    copy(device, piece, out.slice(size, piece.size()));
    size += piece.size();
  }
  return out;
}

void copy(Device& device, const Parts& from, const Parts& to) {
  ensure(from.size() == to.size() && from.count() == to.count(), "a copy is between unlike shares");
  launch(device, Shift{from.source(), to.target()}, to.size());
}

void copy_between(Device& source, const Parts& from, Device& target, const Parts& to) {
  std::array<SharedBytes, 2> bytes;
  for (int part = 0; part < from.count(); ++part)
    bytes.at(part) = source.download(from.words.at(part), from.size() * sizeof(Word));
  source.wait();
  Parts there;
  for (int part = 0; part < from.count(); ++part) {
    const std::span<const std::byte> view = bytes.at(part).view();
    there.words.at(part) =
        target.upload(view.size(), [&](std::span<std::byte> room) { std::ranges::copy(view, room.begin()); });
  }
  copy(target, there, to);
}

Bits take(Device& device, const Bits& x, const Indices& sources) {
  const Buffer list = upload_sources(device, sources, x.count);
  const std::size_t words = divide_up(sources.size(), 64);
  Bits out = {Parts::allocate(device, x.parts.count(), x.planes() * words), sources.size()};
  launch(device, TakeBits{x.parts.source(), x.words(), list.data(), out.count, words, out.parts.target()},
         out.parts.size(), 128);
  return out;
}

Bits into_planes(Device& device, const Parts& x, int width) {
  const std::size_t words = divide_up(x.size(), 64);
  Bits out = {Parts::allocate(device, x.count(), width * words), x.size()};
  launch(device, IntoPlanes{x.source(), x.size(), words, width, 1, {}, out.parts.target()}, x.count() * words,
         512);
  return out;
}

Buffer upload(Device& device, std::span<const std::int64_t> integers) {
  return device.upload_words({reinterpret_cast<const Word*>(integers.data()), integers.size()});
}

}  // namespace tercet::exact
