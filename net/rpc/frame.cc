#include "net/rpc/frame.h"

#include <google/protobuf/io/coded_stream.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "net/rpc/link.pb.h"

namespace tercet::rpc {
namespace {

using google::protobuf::io::CodedInputStream;
using google::protobuf::io::CodedOutputStream;

/// Protobuf's tag for a field that has a length.
constexpr std::uint8_t tag(int field) {
  return static_cast<std::uint8_t>(field << 3 | 2);
}

std::uint8_t* write_prefix(int field, std::size_t length, std::uint8_t* to) {
  *to = tag(field);
  return CodedOutputStream::WriteVarint64ToArray(length, to + 1);
}

constexpr std::size_t kLongestPrefix = 11;
constexpr std::size_t kLongestHeader = 4096;
constexpr std::size_t kLongestSession = 64;

void drop_front(Pieces& pieces, std::size_t bytes) {
  auto first = pieces.begin();
  for (; first != pieces.end() && first->size <= bytes; ++first) bytes -= first->size;
  if (first != pieces.end()) *first = {{first->data, first->data.get() + bytes}, first->size - bytes};
  pieces.erase(pieces.begin(), first);
}

}  // namespace

std::vector<Frame> Frame::unbundled() const {
  std::vector<Frame> frames;
  frames.reserve(parts.size());
  Pieces rest = payload;
  for (const std::size_t part : parts) {
    Frame& frame = frames.emplace_back(
        Frame{.kind = kind, .sequence = sequence + frames.size(), .size = part, .round = round});
    std::size_t left = part;
    for (auto piece = rest.begin(); left > 0; left -= frame.payload.back().size, ++piece)
      frame.payload.push_back({piece->data, std::min(left, piece->size)});
    drop_front(rest, part);
  }
  return frames;
}

Pieces encode_frame(const Frame& frame) {
  v1::FrameHeader header;
  header.set_kind(static_cast<v1::FrameHeader::Kind>(frame.kind));
  header.set_session(frame.session);
  header.set_sequence(frame.sequence);
  header.set_size(frame.size);
  header.set_offset(frame.offset);
  header.set_round(frame.round);
  header.mutable_parts()->Add(frame.parts.begin(), frame.parts.end());
  if (frame.error) {
    header.set_error(static_cast<std::uint32_t>(frame.error->kind()));
    header.set_reason(static_cast<std::uint32_t>(frame.error->reason()));
    header.set_message(frame.error->what());
  }
  const std::size_t header_size = header.ByteSizeLong();
  const auto start = std::make_shared_for_overwrite<std::uint8_t[]>(header_size + 2 * kLongestPrefix);
  std::uint8_t* end = write_prefix(v1::Frame::kHeaderFieldNumber, header_size, start.get());
  end = header.SerializeWithCachedSizesToArray(end);
  if (const std::size_t size = total_size(frame.payload); size != 0)
    end = write_prefix(v1::Frame::kPayloadFieldNumber, size, end);

  Pieces pieces;
  pieces.reserve(1 + frame.payload.size());
  pieces.push_back({{start, reinterpret_cast<const std::byte*>(start.get())},
                    static_cast<std::size_t>(end - start.get())});
  pieces.insert(pieces.end(), frame.payload.begin(), frame.payload.end());
  return pieces;
}

Frame decode_frame(Pieces pieces) {
  std::array<std::uint8_t, kLongestHeader> start;
  std::size_t copied = 0;
  for (auto piece = pieces.begin(); piece != pieces.end() && copied < start.size(); ++piece) {
    const std::size_t count = std::min(piece->size, start.size() - copied);
    std::copy_n(piece->data.get(), count, reinterpret_cast<std::byte*>(&start[copied]));
    copied += count;
  }

  CodedInputStream input(start.data(), static_cast<int>(copied));
  v1::FrameHeader header;
  int header_size = 0;
  std::uint64_t payload_size = 0;
  const bool parsed =
      input.ExpectTag(tag(v1::Frame::kHeaderFieldNumber)) && input.ReadVarintSizeAsInt(&header_size) &&
      input.Skip(header_size) &&
      header.ParseFromArray(start.data() + input.CurrentPosition() - header_size, header_size) &&
      (!input.ExpectTag(tag(v1::Frame::kPayloadFieldNumber)) || input.ReadVarint64(&payload_size));
  drop_front(pieces, input.CurrentPosition());
  const bool parts_fit =
      header.parts().empty() ||
      std::accumulate(header.parts().begin(), header.parts().end(), std::uint64_t{0}) == payload_size;
  // A receiver keeps each of a message's frames whole, and waits anew for each.
  const std::uint64_t left = header.size() - std::min(header.size(), header.offset());
  const bool is_too_small =
      header.kind() == v1::FrameHeader::DATA && payload_size < std::min<std::uint64_t>(kLeastPart, left);
  if (!parsed || !parts_fit || is_too_small || total_size(pieces) != payload_size ||
      !v1::FrameHeader::Kind_IsValid(header.kind()) || header.session().size() > kLongestSession) {
    fail(ErrorKind::cheating, "received a malformed frame");
  }
  return {.kind = static_cast<Frame::Kind>(header.kind()),
          .session = std::move(*header.mutable_session()),
          .sequence = header.sequence(),
          .size = header.size(),
          .offset = header.offset(),
          .round = header.round(),
          .error = header.kind() == v1::FrameHeader::ABORT
                       ? std::optional(received_error(header.error(), header.reason(), header.message()))
                       : std::nullopt,
          .parts = {header.parts().begin(), header.parts().end()},
          .payload = std::move(pieces)};
}

}  // namespace tercet::rpc
