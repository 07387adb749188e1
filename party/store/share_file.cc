#include "party/store/share_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "core/disk.h"
#include "core/error.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kMagic = "TERCETSH";
constexpr std::uint32_t kSealedVersion = 3;
constexpr std::uint32_t kFormatVersion = kSealedVersion;
constexpr std::uint32_t kLargestPart = 64 << 20;

template <class Value>
std::span<std::byte> bytes_of(Value& value) {
  return std::as_writable_bytes(std::span(&value, 1));
}

template <class Value>
std::string_view text_of(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

/// Only a recovery writes such a file, from shares that have no seal, and its refresh then seals it.
std::uint32_t unsealed_version(const v1::ModelHeader& header) {
  return header.protocols().empty() ? 1 : 2;
}

}  // namespace

ShareFile::ShareFile(Descriptor file, fs::path path) : file_(std::move(file)), path_(std::move(path)) {
  struct stat status {};
  if (!file_ || fstat(file_.get(), &status) != 0) {
    fail(ErrorKind::internal, "cannot read ", path_.string(), ": ", system_reason());
  }
  size_ = status.st_size;

  std::array<char, kMagic.size()> magic{};
  read_bytes(after_header_, bytes_of(magic));
  read_bytes(after_header_, bytes_of(version_));
  if (text_of(magic) != kMagic) damaged("it does not begin as a share file does");
  if (version_ < 1 || version_ > kFormatVersion) {
    fail(ErrorKind::internal, path_.string(), " has format version ", version_,
         ", and this Tercet reads up to version ", kFormatVersion,
         ". Upgrade Tercet, or share the model again.");
  }
  v1::ModelPart part;
  read_part(after_header_, part);
  if (!part.has_header()) damaged("it has no header");
  header_ = part.header();
  if (!is_sealed() && version_ != unsealed_version(header_))
    damaged("its header is not of its format version");
}

bool ShareFile::is_sealed() const {
  return version_ >= kSealedVersion;
}

PartSource ShareFile::parts() const {
  return [this, cursor = std::make_shared<Cursor>(after_header_)](v1::ModelPart& part) {
    read_part(*cursor, part);
  };
}

void ShareFile::read_bytes(Cursor& cursor, std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = pread(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(cursor.offset));
    if (count == 0) damaged("it is cut off");
    if (count > 0) {
      cursor.offset += count;
      bytes = bytes.subspan(count);
    } else if (errno != EINTR) {
      fail(ErrorKind::internal, "cannot read ", path_.string(), ": ", system_reason());
    }
  }
}

void ShareFile::read_part(Cursor& cursor, v1::ModelPart& part) const {
  const std::uint64_t start = cursor.offset;
  std::uint32_t size = 0;
  read_bytes(cursor, bytes_of(size));
  if (size > kLargestPart) damaged(concat("the record at byte ", start, " has an impossible size"));
  cursor.buffer.resize(size);
  read_bytes(cursor, std::as_writable_bytes(std::span(cursor.buffer)));
  const Digest expected = Sha256().add(cursor.digest).add(cursor.buffer).finish();
  read_bytes(cursor, cursor.digest);
  if (cursor.digest != expected || !part.ParseFromString(cursor.buffer)) {
    damaged(concat("the record at byte ", start, " fails its checksum"));
  }
  cursor.sealed = cursor.sealed || part.has_seal();
  if (!part.has_end()) return;
  if (cursor.offset != size_) damaged("it goes on past its end");
  if (cursor.sealed != is_sealed()) damaged("its parts are not of its format version");
}

void ShareFile::damaged(std::string_view how) const {
  fail(ErrorKind::internal, path_.string(), " is damaged: ", how,
       ". Rebuild it from the other two parties with `tercet cluster recover`, or share the model again.");
}

ShareDraft::ShareDraft(fs::path target, const v1::ModelHeader& header)
    : target_(std::move(target)),
      staged_(target_.parent_path() / concat(kStagedPrefix, header.sharing(), '-', target_.stem().string())),
      draft_(target_.parent_path() / concat(kPrefix, header.sharing(), '-', target_.stem().string())),
      path_(draft_) {
  {
    const Descriptor folder = lock_path(target_.parent_path());
    file_ = create_file(path_, 0600);
    lock_ = lock_path(path_);
  }
  v1::ModelPart part;
  *part.mutable_header() = header;
  record_ = concat(kMagic, text_of(unsealed_version(header)));
  append(part);
}

ShareDraft::~ShareDraft() {
  std::error_code ignored;
  if (path_ == draft_) fs::remove(path_, ignored);
}

void ShareDraft::append(const v1::ModelPart& part) {
  const auto size = static_cast<std::uint32_t>(part.ByteSizeLong());
  record_ += text_of(size);
  part.AppendToString(&record_);
  digest_ = Sha256().add(digest_).add(std::string_view(record_).substr(record_.size() - size)).finish();
  record_ += text_of(digest_);
  sealed_ = sealed_ || part.has_seal();
  whole_ = part.has_end();
  if (!whole_ && record_.size() < (1 << 20)) return;

  write_all(file_, record_, path_);
  record_.clear();
  // Only a hint, which lets the disk work during the upload rather than after it.
  sync_file_range(file_.get(), 0, 0, SYNC_FILE_RANGE_WRITE);
  if (!whole_) return;
  const bool marked = !sealed_ || pwrite(file_.get(), &kSealedVersion, sizeof kSealedVersion,
                                         kMagic.size()) == sizeof kSealedVersion;
  if (!marked || fsync(file_.get()) != 0) {
    fail(ErrorKind::internal, "cannot write ", path_.string(), ": ", system_reason());
  }
}

void ShareDraft::move_to(const fs::path& path) {
  ensure(whole_, "an unfinished share cannot be kept");
  const Descriptor folder = lock_path(path.parent_path());
  rename_durably(folder, path_, path);
  path_ = path;
}

ShareFile ShareDraft::read() const {
  ensure(whole_, "an unfinished share cannot be read");
  return {Descriptor(open(path_.c_str(), O_RDONLY | O_CLOEXEC)), path_};
}

void ShareDraft::stage() {
  move_to(staged_);
}

ShareFile ShareDraft::commit() {
  move_to(target_);
  return {std::move(file_), target_};
}

}  // namespace tercet
