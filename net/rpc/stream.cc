#include "net/rpc/stream.h"

#include <google/protobuf/io/zero_copy_stream_impl.h>

#include <deque>

namespace tercet::rpc {

std::size_t total_size(const Pieces& pieces) {
  std::size_t size = 0;
  for (const SharedBytes& piece : pieces) size += piece.size;
  return size;
}

Pieces encode(const google::protobuf::MessageLite& message) {
  const std::size_t size = message.ByteSizeLong();
  const std::shared_ptr<std::byte[]> bytes(new std::byte[size]);
  message.SerializeWithCachedSizesToArray(reinterpret_cast<std::uint8_t*>(bytes.get()));
  return {{{bytes, bytes.get()}, size}};
}

void decode(const Pieces& pieces, google::protobuf::MessageLite& message) {
  namespace io = google::protobuf::io;
  std::deque<io::ArrayInputStream> parts;
  std::vector<io::ZeroCopyInputStream*> pointers;
  pointers.reserve(pieces.size());
  for (const SharedBytes& piece : pieces) {
    pointers.push_back(&parts.emplace_back(piece.data.get(), static_cast<int>(piece.size)));
  }
  io::ConcatenatingInputStream whole(pointers.data(), static_cast<int>(pointers.size()));
  if (!message.ParseFromZeroCopyStream(&whole)) {
    fail(ErrorKind::bad_input, "received a malformed ", message.GetTypeName());
  }
}

Error attribute(int party, const std::exception& error) {
  constexpr std::size_t kLongest = 2000;  // gRPC drops a status of several kilobytes.
  const auto* known = dynamic_cast<const Error*>(&error);
  const bool no_memory = dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
  std::string text = no_memory ? "out of memory. Send fewer records at once." : error.what();
  if (!text.starts_with("party ")) text = concat("party ", party, ": ", text);
  return {known != nullptr ? known->kind() : ErrorKind::internal, text.substr(0, kLongest), reason_of(error)};
}

Error received_error(unsigned kind, unsigned reason, const std::string& text) {
  if (kind <= 1 || kind > static_cast<unsigned>(ErrorKind::cheating)) return {ErrorKind::internal, text};
  const auto given = static_cast<Reason>(reason);
  return {static_cast<ErrorKind>(kind), text,
          kind_of(given) == static_cast<ErrorKind>(kind) ? given : Reason::none};
}

}  // namespace tercet::rpc
