#include "party/serve/request_summary.h"

#include <algorithm>

#include "party/serve/field_walker.h"

namespace tercet {
namespace {

constexpr std::uint32_t kLongestText = 200;

using Path = RequestOutline::Path;

/// Has `take` read each occurrence of a field. As in a parser, the last one is to count.
void each_at(const rpc::Pieces& message, Path path, FieldWalker::Format::WireType type,
             const std::function<bool(google::protobuf::io::CodedInputStream&)>& take) {
  if (path.field == 0) return;
  FieldWalker walker(message);
  const FieldWalker::Visit visit = [&](std::uint32_t tag) {
    return tag == FieldWalker::Format::MakeTag(path.field, type) ? take(walker.input()) : walker.skip(tag);
  };
  walker.each([&](std::uint32_t tag) {
    if (path.within == 0) return visit(tag);
    return tag == FieldWalker::sized(path.within) ? walker.each_within(visit) : walker.skip(tag);
  });
}

std::string text_at(const rpc::Pieces& message, Path path) {
  std::string text;
  each_at(message, path, FieldWalker::Format::WIRETYPE_LENGTH_DELIMITED, [&](auto& input) {
    std::uint32_t size = 0;
    if (!input.ReadVarint32(&size)) return false;
    const std::uint32_t kept = std::min(size, kLongestText);
    return input.ReadString(&text, static_cast<int>(kept)) && input.Skip(static_cast<int>(size - kept));
  });
  return text;
}

std::int64_t count_at(const rpc::Pieces& message, Path path) {
  std::uint32_t count = 0;
  each_at(message, path, FieldWalker::Format::WIRETYPE_VARINT,
          [&](auto& input) { return input.ReadVarint32(&count); });
  return std::max(0, static_cast<std::int32_t>(count));
}

}  // namespace

RequestSummary summarise_request(const Method& method, const rpc::Pieces& message) {
  const RequestOutline& outline = method.outline;
  const bool has_prompt = outline.new_tokens.field != 0;
  const std::int64_t records = has_prompt ? 1 : count_at(message, outline.records);
  return {.kind = outline.kind,
          .name = text_at(message, outline.name),
          .session = text_at(message, outline.session),
          .records = records,
          .tokens = records * count_at(message, outline.tokens) + count_at(message, outline.past_tokens),
          .new_tokens = count_at(message, outline.new_tokens) * (1 + count_at(message, outline.draft))};
}

}  // namespace tercet
