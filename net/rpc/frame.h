#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string>

#include "net/rpc/stream.h"

namespace tercet::rpc {

inline constexpr const char* kLinkMethod = "/tercet.v1.Peer/Link";

/// Of a message's frames, only the last may be smaller.
inline constexpr std::size_t kLeastPart = 32 << 10;

/// The unit that travels between parties. link.proto explains the fields.
struct Frame {
  enum class Kind { open, data, credit, close, abort, accepted, waiting, alive };

  Kind kind = Kind::open;
  std::string session;
  std::uint64_t sequence = 0;
  std::uint64_t size = 0;
  std::uint64_t offset = 0;
  std::uint32_t round = 0;
  std::optional<Error> error{};  ///< Of an abort.
  std::vector<std::uint32_t> parts{};
  Pieces payload;

  static Frame abort(std::string session, const Error& error) {
    return {.kind = Kind::abort, .session = std::move(session), .error = error};
  }

  /// Roughly the memory that it takes to hold this frame.
  [[nodiscard]] std::size_t footprint() const {
    return total_size(payload) + (error ? std::strlen(error->what()) : 0) + 512 * (1 + parts.size());
  }

  /// A frame for each of its `parts`.
  [[nodiscard]] std::vector<Frame> unbundled() const;
};

/// Neither of these copies the payload. decode_frame() throws bad_input.
Pieces encode_frame(const Frame& frame);
Frame decode_frame(Pieces pieces);

}  // namespace tercet::rpc
