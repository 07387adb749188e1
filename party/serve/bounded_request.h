#pragma once

#include "api/methods.h"
#include "net/rpc/stream.h"

namespace tercet {

inline rpc::Pieces read_next(rpc::Stream& call) {
  rpc::Pieces pieces;
  if (!call.read(pieces)) fail(ErrorKind::unavailable, "the caller left in the middle of its call");
  return pieces;
}

template <class Message>
Message read_request(rpc::Stream& call) {
  Message message;
  rpc::decode(read_next(call), message);
  return message;
}

/// Throws bad_input, with nothing parsed, for a request beyond its bounds.
void check_bounds(const rpc::Pieces& request, const RequestBounds& bounds);

}  // namespace tercet
