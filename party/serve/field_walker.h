#pragma once

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl.h>
#include <google/protobuf/wire_format_lite.h>

#include <deque>
#include <functional>

#include "net/rpc/stream.h"

namespace tercet {

/// Walks the fields of an encoded message without parsing or copying it.
class FieldWalker {
 public:
  using Format = google::protobuf::internal::WireFormatLite;

  /// Is given each tag, and returns false at what is malformed. It must take or skip the field.
  using Visit = std::function<bool(std::uint32_t tag)>;

  explicit FieldWalker(const rpc::Pieces& message)
      : pointers_(point_at(message)), whole_(pointers_.data(), static_cast<int>(pointers_.size())) {}

  /// The tag of a field that is a text or a message.
  static constexpr std::uint32_t sized(int field) {
    return Format::MakeTag(field, Format::WIRETYPE_LENGTH_DELIMITED);
  }

  bool each(const Visit& visit) {
    while (const std::uint32_t tag = input_.ReadTag()) {
      if (!visit(tag)) return false;
    }
    return true;
  }

  /// Takes a field that is a message.
  bool each_within(const Visit& visit) {
    const auto outer = input_.ReadLengthAndPushLimit();
    const bool sound = each(visit);
    input_.PopLimit(outer);
    return sound;
  }

  bool skip(std::uint32_t tag) { return Format::SkipField(&input_, tag); }
  google::protobuf::io::CodedInputStream& input() { return input_; }

 private:
  std::vector<google::protobuf::io::ZeroCopyInputStream*> point_at(const rpc::Pieces& message) {
    std::vector<google::protobuf::io::ZeroCopyInputStream*> pointers;
    pointers.reserve(message.size());
    for (const SharedBytes& piece : message)
      pointers.push_back(&parts_.emplace_back(piece.data.get(), static_cast<int>(piece.size)));
    return pointers;
  }

  std::deque<google::protobuf::io::ArrayInputStream> parts_;
  std::vector<google::protobuf::io::ZeroCopyInputStream*> pointers_;
  google::protobuf::io::ConcatenatingInputStream whole_;
  google::protobuf::io::CodedInputStream input_{&whole_};
};

}  // namespace tercet
