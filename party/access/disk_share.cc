#include "party/access/disk_share.h"

#include "party/access/ownership.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t kRowBytes = 3 << 10;  ///< About, for a record's names, padding and seal.

bool leaves_as_much(std::uint64_t held, std::uint64_t more, const fs::path& disk) {
  return held + 2 * more <= fs::space(disk).available;
}

[[noreturn]] void refuse(const std::string& things) {
  fail(ErrorKind::refused, things, " would take more of its disk than they leave free for others. ",
       "Remove some, or ask its operator for more room.");
}

}  // namespace

UploadRoom::UploadRoom(const PartyContext& context, const rpc::ServerCall& call, const std::string& model,
                       fs::path data_folder, UploadsUnderWay& uploads)
    : data_folder_(std::move(data_folder)), uploads_(uploads) {
  if (has_role(call, kAdminRole)) return;
  creator_ = client_of(call);
  v1::DescribeRequest request;
  for (const std::string& name : context.catalogue.names()) {
    if (name == model || context.access.find(Thing::model(name)).creator() != creator_) continue;
    request.set_name(name);
    const v1::DescribeReply found = context.catalogue.describe(request);
    for (const v1::ModelEntry& each : found.models()) held_ += each.stored_bytes();
  }
}

UploadRoom::~UploadRoom() {
  const std::lock_guard lock(uploads_.mutex);
  if ((uploads_.bytes[creator_] -= taken_) == 0) uploads_.bytes.erase(creator_);
}

void UploadRoom::take(std::uint64_t bytes) {
  if (creator_.empty()) return;
  const std::lock_guard lock(uploads_.mutex);
  std::uint64_t& under_way = uploads_.bytes[creator_];
  if (!leaves_as_much(held_ + under_way, bytes, data_folder_))
    refuse(concat("the models of \"", creator_, '"'));
  under_way += bytes;
  taken_ += bytes;
}

void require_room(const PartyContext& context, collection::Store& store, const std::string& creator,
                  std::uint64_t bytes) {
  // Adding up a creator's part of the file reads all its records, so the whole file is tried first.
  if (leaves_as_much(fs::file_size(store.file()), bytes, store.file())) return;
  std::uint64_t held = 0;
  for (const collection::Settings& each : store.find("")) {
    if (context.access.find(thing_of(each)).creator() != creator) continue;
    held += store.card(each).size();
    for (const collection::Settings& shelf : each.shelves())
      held += store.count(shelf.id) * kRowBytes + 2 * store.bytes_except(shelf, "");
  }
  if (!leaves_as_much(held, bytes, store.file())) refuse("the collections of this one's creator");
}

}  // namespace tercet
