#include "party/serve/bounded_request.h"

#include "party/serve/field_walker.h"

namespace tercet {
namespace {

/// Room for the fields that are not lists.
constexpr std::size_t kOtherFields = 64;

/// It stops at what is malformed, which the parser then refuses.
std::size_t count_fields(const rpc::Pieces& message, int batch_field) {
  FieldWalker walker(message);
  std::size_t fields = 0;
  const auto count = [&](std::uint32_t tag) {
    ++fields;
    return walker.skip(tag);
  };
  walker.each([&](std::uint32_t tag) {
    if (tag != FieldWalker::sized(batch_field)) return count(tag);
    ++fields;
    return walker.each_within(count);
  });
  return fields;
}

}  // namespace

void check_bounds(const rpc::Pieces& request, const RequestBounds& bounds) {
  if (rpc::total_size(request) > bounds.bytes) {
    fail(ErrorKind::bad_input, "the request is larger than the ", bounds.bytes,
         " bytes that this call takes. Send less at a time.");
  }
  if (count_fields(request, bounds.batch_field) > bounds.items + kOtherFields) {
    fail(ErrorKind::bad_input, "the request lists more than this call takes. Send less at a time.");
  }
}

}  // namespace tercet
