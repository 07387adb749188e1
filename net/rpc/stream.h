#pragma once

#include <google/protobuf/message_lite.h>

#include <cstddef>
#include <string>
#include <vector>

#include "core/bytes.h"
#include "core/error.h"

namespace tercet::rpc {

/// Sent with every call. It rises with each release in which any message changes, and both ends must have the
/// same.
inline constexpr int kWireVersion = 2;

/// One encoded message, in the pieces in which it was made or arrived, so that bulk is never copied.
using Pieces = std::vector<SharedBytes>;

std::size_t total_size(const Pieces& pieces);
Pieces encode(const google::protobuf::MessageLite& message);

/// Throws bad_input if `pieces` are not such a message.
void decode(const Pieces& pieces, google::protobuf::MessageLite& message);

/// Either end of a gRPC call. One thread may read while another writes.
class Stream {
 public:
  virtual ~Stream() = default;

  /// These return false once the call has ended.
  virtual bool read(Pieces& message) = 0;
  virtual bool write(const Pieces& message) = 0;

  /// The next message. Throws the reason if the call ends without one.
  virtual void expect(google::protobuf::MessageLite& message) = 0;
};

/// An error as another machine should hear of it: short, and beginning with the party that it concerns.
Error attribute(int party, const std::exception& error);

/// An error that another machine sent, as numbers and a text. An unknown kind is `internal`, and a reason
/// that does not go with the kind is dropped.
Error received_error(unsigned kind, unsigned reason, const std::string& text);

}  // namespace tercet::rpc
