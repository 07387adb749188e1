#include "party/request_summary.h"

#include <algorithm>
#include <array>

#include "party/field_walker.h"

namespace tercet {
namespace {

constexpr std::uint32_t kLongestText = 200;

/// A field's number, and that of the field which holds its message. Zero is none.
struct Path {
  int field = 0;
  int within = 0;
};

/// Where a call's first message has each part of its summary. A test compares these with the .proto files.
struct Outline {
  std::string_view method;
  const char* kind;
  Path name;
  Path session;
  Path records;
  Path tokens;
  Path new_tokens;
};

constexpr const char* kModel = "model";
constexpr const char* kCollection = "collection";

constexpr std::array kOutlines = {
    Outline{"Describe", kModel, {1}},
    Outline{"Share", kModel, {1, 1}, {2}},
    Outline{"Remove", kModel, {1}},
    Outline{"Run", kModel, {3}, {2}, {6}, {7}},
    Outline{"Decode", kModel, {3}, {2}, {}, {6}, {7}},
    Outline{"RunNoised", kModel, {3, 1}, {2, 1}, {6, 1}, {7, 1}},
    Outline{"SetPolicy", kModel, {1}},
    Outline{"SetWeakestProtocol", kModel, {1}},
    Outline{"GetPolicy", kModel, {1}},
    Outline{"DescribeCollections", kCollection, {1}},
    Outline{"CreateCollection", kCollection, {3, 1}, {2, 1}},
    Outline{"DeleteCollection", kCollection, {3}, {2}},
    Outline{"GetIdKeys", kCollection, {3, 1}, {2, 1}},
    Outline{"AddRecords", kCollection, {3, 1}, {2, 1}, {6, 2}, {7, 2}},
    Outline{"RemoveRecords", kCollection, {3, 1}, {2, 1}},
    Outline{"Release", kCollection, {3, 1}, {2, 1}, {6, 8}, {7, 8}},
    Outline{"Search", kCollection, {3, 1}, {2, 1}, {6, 2}, {7, 2}},
    Outline{"ChangeAccess", "name", {2}},
    Outline{"GetAccess", "name", {2}},
    Outline{"Recover", "name", {3}, {1}},
    Outline{"Refresh", "name", {3}, {1}},
};

const Outline* find_outline(std::string_view method) {
  const auto* found = std::ranges::find(kOutlines, method.substr(method.rfind('/') + 1), &Outline::method);
  return found == kOutlines.end() ? nullptr : found;
}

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

RequestSummary summarise_request(std::string_view method, const rpc::Pieces& message) {
  const Outline* outline = find_outline(method);
  if (outline == nullptr) return {};
  const bool has_prompt = outline->new_tokens.field != 0;
  const std::int64_t records = has_prompt ? 1 : count_at(message, outline->records);
  return {.kind = outline->kind,
          .name = text_at(message, outline->name),
          .session = text_at(message, outline->session),
          .records = records,
          .tokens = records * count_at(message, outline->tokens),
          .new_tokens = count_at(message, outline->new_tokens)};
}

bool is_served_together(std::string_view method) {
  const Outline* outline = find_outline(method);
  return outline != nullptr && outline->session.field != 0;
}

}  // namespace tercet
