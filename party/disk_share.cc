#include "party/disk_share.h"

#include "party/ownership.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t kRowBytes = 512;  ///< About, for a record's names and its seal.

bool leaves_as_much(std::uint64_t held, std::uint64_t more, const fs::path& disk) {
  return held + 2 * more <= fs::space(disk).available;
}

[[noreturn]] void refuse(const std::string& things) {
  fail(ErrorKind::refused, things, " would take more of its disk than they leave free for others. ",
       "Remove some, or ask its operator for more room.");
}

}  // namespace

UploadRoom::UploadRoom(const Host& host, const rpc::ServerCall& call, const std::string& model,
                       fs::path data_folder)
    : data_folder_(std::move(data_folder)) {
  if (has_role(call, kAdminRole)) return;
  creator_ = client_of(call);
  v1::DescribeRequest request;
  for (const std::string& name : host.catalogue.names()) {
    if (name == model || host.access.find(Thing::model(name)).creator() != creator_) continue;
    request.set_name(name);
    const v1::DescribeReply found = host.catalogue.describe(request);
    for (const v1::ModelEntry& each : found.models()) held_ += each.stored_bytes();
  }
}

void UploadRoom::take(std::uint64_t bytes) {
  if (!creator_.empty() && !leaves_as_much(held_, bytes, data_folder_))
    refuse(concat("the models of \"", creator_, '"'));
  held_ += bytes;
}

void require_room(const Host& host, collection::Store& store, const collection::Settings& growing,
                  std::uint64_t bytes) {
  // Adding up a creator's part of the file reads all its records, so the whole file is tried first.
  if (leaves_as_much(fs::file_size(store.file()), bytes, store.file())) return;
  const std::string creator = host.access.find(thing_of(growing)).creator();
  std::uint64_t held = 0;
  for (const collection::Settings& each : store.find("")) {
    if (host.access.find(thing_of(each)).creator() == creator)
      held += store.count(each.id) * kRowBytes + 2 * store.bytes_except(each, "");
  }
  if (!leaves_as_much(held, bytes, store.file())) refuse(growing.title() + " and its creator's others");
}

}  // namespace tercet
