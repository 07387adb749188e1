#include "privacy/ledger/buffered_vfs.h"

#include <sqlite3.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <new>

#include "core/error.h"

namespace tercet::privacy {
namespace {

using Offset = sqlite3_int64;

/// An open file's buffers. They come with its table of methods, so the file itself is the default VFS's.
class Buffers : public sqlite3_io_methods {
 public:
  explicit Buffers(sqlite3_file* file)
      : sqlite3_io_methods(*file->pMethods), file_(file), plain_(file->pMethods) {
    xRead = method<&Buffers::read>;
    xWrite = method<&Buffers::write>;
    xTruncate = method<&Buffers::truncate>;
    xSync = method<&Buffers::sync>;
    xFileSize = method<&Buffers::size>;
    xLock = method<&Buffers::lock>;
    xUnlock = method<&Buffers::unlock>;
    xClose = method<&Buffers::close>;
  }

 private:
  static constexpr int kBlockBytes = 16 << 10;
  static constexpr int kRunBytes = 64 << 10;  ///< SQLite's largest page, and so its largest write.
  static constexpr Offset kNone = -1;

  /// What the disk has at `start`.
  struct Block {
    Offset start = kNone;
    std::array<char, kBlockBytes> bytes{};
  };

  template <auto Member, class... Arguments>
  static int method(sqlite3_file* file, Arguments... arguments) {
    return (static_cast<Buffers*>(const_cast<sqlite3_io_methods*>(file->pMethods))->*Member)(arguments...);
  }

  [[nodiscard]] Offset run_end() const { return run_start_ + run_bytes_; }

  void forget_blocks() {
    for (Block& block : blocks_) block.start = kNone;
  }

  /// A run that the disk refuses stays, because SQLite reads its journal back to undo the transaction.
  int flush() {
    if (run_bytes_ == 0) return SQLITE_OK;
    forget_blocks();
    const int code = plain_->xWrite(file_, run_.data(), run_bytes_, run_start_);
    if (code == SQLITE_OK) run_bytes_ = 0;
    return code;
  }

  /// A block that cannot be read whole, such as the last, is passed by.
  int read_disk(char* data, int bytes, Offset at) {
    const Offset start = at - at % kBlockBytes;
    if (at + bytes > start + kBlockBytes) return plain_->xRead(file_, data, bytes, at);
    Block& block = blocks_.at(at / kBlockBytes % blocks_.size());
    if (block.start != start)
      block.start = plain_->xRead(file_, block.bytes.data(), kBlockBytes, start) == SQLITE_OK ? start : kNone;
    if (block.start == kNone) return plain_->xRead(file_, data, bytes, at);
    std::memcpy(data, block.bytes.data() + (at - start), bytes);
    return SQLITE_OK;
  }

  int read(void* buffer, int bytes, Offset at) {
    auto* data = static_cast<char*>(buffer);
    const int code = read_disk(data, bytes, at);
    if (run_bytes_ == 0 || (code != SQLITE_OK && code != SQLITE_IOERR_SHORT_READ)) return code;
    const Offset first = std::max(at, run_start_);
    const Offset end = std::min(at + bytes, run_end());
    if (first < end) std::memcpy(data + (first - at), run_.data() + (first - run_start_), end - first);
    return at + bytes <= run_end() ? SQLITE_OK : code;
  }

  int write(const void* data, int bytes, Offset at) {
    if (bytes > kRunBytes) return SQLITE_IOERR_WRITE;
    if (at != run_end() || run_bytes_ + bytes > kRunBytes) {
      if (const int code = flush(); code != SQLITE_OK) return code;
      run_start_ = at;
    }
    std::memcpy(run_.data() + run_bytes_, data, bytes);
    run_bytes_ += bytes;
    return SQLITE_OK;
  }

  int truncate(Offset bytes) {
    run_bytes_ = static_cast<int>(std::clamp<Offset>(bytes - run_start_, 0, run_bytes_));
    forget_blocks();
    return plain_->xTruncate(file_, bytes);
  }

  int sync(int flags) {
    const int code = flush();
    return code == SQLITE_OK ? plain_->xSync(file_, flags) : code;
  }

  int size(Offset* bytes) {
    const int code = plain_->xFileSize(file_, bytes);
    if (code == SQLITE_OK && run_bytes_ != 0) *bytes = std::max(*bytes, run_end());
    return code;
  }

  int lock(int level) {
    forget_blocks();
    return plain_->xLock(file_, level);
  }

  /// A run is left only by a transaction that could not be undone, which its journal will undo later.
  int unlock(int level) {
    const int flushed = flush();
    run_bytes_ = 0;
    const int code = plain_->xUnlock(file_, level);
    return code == SQLITE_OK ? flushed : code;
  }

  /// SQLite relies on no part of a journal that it has not synced.
  int close() {
    const std::unique_ptr<Buffers> last(this);
    file_->pMethods = plain_;
    return plain_->xClose(file_);
  }

  sqlite3_file* const file_;
  const sqlite3_io_methods* const plain_;
  std::array<Block, 16> blocks_{};
  std::array<char, kRunBytes> run_{};  ///< Consecutive writes that the disk does not have yet.
  Offset run_start_ = 0;
  int run_bytes_ = 0;
};

struct Vfs : sqlite3_vfs {
  explicit Vfs(sqlite3_vfs* default_vfs) : sqlite3_vfs(*default_vfs), plain(default_vfs) {
    zName = "tercet-buffered";
    xOpen = open;
    ensure(sqlite3_vfs_register(this, /*makeDflt=*/0) == SQLITE_OK, "SQLite could not start");
  }

  static int open(sqlite3_vfs* self, const char* name, sqlite3_file* file, int flags, int* granted) {
    sqlite3_vfs* plain = static_cast<Vfs*>(self)->plain;
    const int code = plain->xOpen(plain, name, file, flags, granted);
    if (code != SQLITE_OK || (flags & (SQLITE_OPEN_MAIN_DB | SQLITE_OPEN_MAIN_JOURNAL)) == 0) return code;
    if (auto* buffers = new (std::nothrow) Buffers(file)) file->pMethods = buffers;
    return code;
  }

  sqlite3_vfs* plain;
};

}  // namespace

const char* buffered_vfs() {
  ensure(sqlite3_initialize() == SQLITE_OK, "SQLite could not start");
  static Vfs vfs(sqlite3_vfs_find(nullptr));
  return vfs.zName;
}

}  // namespace tercet::privacy
