#pragma once

// A parsed message can be thirty times as large as its bytes, so these are measured first.

#include "net/rpc/stream.h"

namespace tercet {

class Admission;

struct RequestBounds {
  std::size_t bytes = 64 << 10;
  std::size_t items = 0;  ///< Of its lists of texts and messages, together.
  int batch_field = 0;    ///< The number of its RunRequest, whose list counts too.
};

inline rpc::Pieces read_next(rpc::Stream& call) {
  rpc::Pieces pieces;
  if (!call.read(pieces)) fail(ErrorKind::unavailable, "the caller left in the middle of its call");
  return pieces;
}

/// Throws bad_input, with nothing parsed, for a request beyond its bounds.
void read_bounded(rpc::Stream& call, const RequestBounds& bounds, google::protobuf::MessageLite& message);

template <class Message>
Message read_bounded(rpc::Stream& call, const RequestBounds& bounds = {}) {
  Message message;
  read_bounded(call, bounds, message);
  return message;
}

/// The widest basis, and a batch.
inline constexpr std::size_t kMostQueryBytes = 34 << 20;

}  // namespace tercet
