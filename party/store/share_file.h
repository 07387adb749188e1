#pragma once

#include <filesystem>

#include "api/wire.h"
#include "core/descriptor.h"
#include "core/digest.h"

namespace tercet {

/// One party's share of one model, on disk. It stays readable when its name is given to another file.
///
/// The format, version 1: "TERCETSH", the version, then a record for each ModelPart from the header to the
/// end. A record is the part's size, the part, and the SHA-256 of the previous record's digest (at first,
/// zeros) followed by the part. Numbers are 32 bits, little-endian.
///
/// Version 2 is the same, but its header names protocols, and it may have a second scheme. Version 3 is
/// either of those with a seal before the end.
class ShareFile {
 public:
  /// Reads the header. Throws `internal`, naming the file, if it is damaged or of a later version.
  ShareFile(Descriptor file, std::filesystem::path path);

  [[nodiscard]] const v1::ModelHeader& header() const { return header_; }
  [[nodiscard]] std::uint64_t size() const { return size_; }

  [[nodiscard]] bool is_sealed() const;

  /// A new source of the parts after the header, which checks each one. It must not outlive this object.
  [[nodiscard]] PartSource parts() const;

 private:
  struct Cursor {
    std::uint64_t offset = 0;
    Digest digest{};
    std::string buffer;
    bool sealed = false;
  };

  void read_bytes(Cursor& cursor, std::span<std::byte> bytes) const;
  void read_part(Cursor& cursor, v1::ModelPart& part) const;
  [[noreturn]] void damaged(std::string_view how) const;

  Descriptor file_;
  std::filesystem::path path_;
  std::uint64_t size_ = 0;
  std::uint32_t version_ = 0;
  v1::ModelHeader header_;
  Cursor after_header_;
};

/// A ShareFile being written under a temporary name. It is removed unless it is staged or committed.
class ShareDraft {
 public:
  /// Each is followed by the sharing, a hyphen and the target's stem.
  static constexpr std::string_view kPrefix = ".upload-";
  static constexpr std::string_view kStagedPrefix = ".staged-";

  /// Starts a file that will become `target`.
  ShareDraft(std::filesystem::path target, const v1::ModelHeader& header);
  ShareDraft(const ShareDraft&) = delete;
  ShareDraft& operator=(const ShareDraft&) = delete;
  ~ShareDraft();

  /// Once this returns for the `end` part, the whole file is on the disk.
  void append(const v1::ModelPart& part);

  /// The whole file. It stays readable when this object is gone.
  [[nodiscard]] ShareFile read() const;

  /// Makes the whole file outlast this object and a crash, since a peer may now commit its own.
  void stage();

  /// Replaces the target, atomically.
  ShareFile commit();

 private:
  void move_to(const std::filesystem::path& path);

  std::filesystem::path target_;
  std::filesystem::path staged_;
  std::filesystem::path draft_;
  std::filesystem::path path_;  ///< One of those three.
  Descriptor file_;
  Descriptor lock_;  ///< Tells others that this is no leftover.
  Digest digest_{};
  std::string record_;  ///< Not yet written.
  bool sealed_ = false;
  bool whole_ = false;
};

}  // namespace tercet
