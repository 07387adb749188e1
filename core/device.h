#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/bytes.h"
#include "core/secret.h"

namespace tercet {

/// Kernels index with 32 bits, so no tensor may have more elements than this.
inline constexpr std::size_t kMaxElements = (std::size_t{1} << 31) - 1;

/// The product of `sizes`. Throws if one is zero or the product exceeds kMaxElements.
std::size_t element_count(std::initializer_list<std::size_t> sizes);

/// 64-bit words in a device's memory. Copies share the words. Only kernels may follow data().
class Buffer {
 public:
  Buffer() = default;
  Buffer(std::shared_ptr<std::uint64_t> words, std::size_t size) : words_(std::move(words)), size_(size) {}

  [[nodiscard]] std::uint64_t* data() const { return words_.get(); }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] const std::shared_ptr<std::uint64_t>& owner() const { return words_; }

  /// A part of this buffer, which shares its words.
  [[nodiscard]] Buffer slice(std::size_t offset, std::size_t size) const;

 private:
  std::shared_ptr<std::uint64_t> words_;
  std::size_t size_ = 0;
};

/// `batch` row-major matrices of `rows` by `depth`, one after another.
struct MatrixShape {
  std::size_t batch = 1;
  std::size_t rows = 0;
  std::size_t depth = 0;
};

/// The right-hand side of a product, in the layout that its device multiplies fastest.
struct PackedMatrix {
  Buffer words;
  MatrixShape shape;
  int bits = 64;        ///< Only this many low bits of each entry were kept.
  bool shorts = false;  ///< As in PackForm.

  /// What each entry takes.
  [[nodiscard]] int stored_bits() const { return shorts ? 16 : bits; }
};

/// The largest magnitude that two signed digits of base 256 can have.
inline constexpr int kLargestShort = 127 * 257;

/// How the matrices that are packed lie in their buffer: as [batch / heads, rows, heads, depth].
struct PackForm {
  std::size_t heads = 1;
  bool transposed = false;  ///< Rows and depth change places.
  /// The entries are signed 16-bit numbers, four to a word, up to kLargestShort. They serve every ring, and
  /// still take 16 bits once packed.
  bool shorts = false;
};

/// What a product does as it reads and writes, so that no other kernel need pass over its words.
struct ProductForm {
  /// The left matrices lie as [batch / heads, rows, heads, depth], and the results likewise.
  std::size_t heads = 1;
  Buffer addend;  ///< Empty, or [batch / heads, columns]. Times `factor`, it is added to every row.
  std::uint64_t factor = 1;
};

/// One run of an element-wise kernel. sharing/launch.h builds these.
struct Launch {
  int kernel = 0;  ///< Its place in the list of sharing/kernels.h.
  const void* arguments = nullptr;
  std::size_t argument_bytes = 0;
  std::size_t count = 0;
  std::size_t work = 1;  ///< The rough cost of one element, in words touched.
  void (*on_host)(const void* arguments, std::size_t begin, std::size_t end) = nullptr;
};

/// The start of a keystream, or zeros where there is no key.
struct Fill {
  const Key* key = nullptr;
  std::uint64_t stream = 0;
  std::size_t words = 0;
};

/// Uniform between 0 and 1, or normal with mean 0 and variance 1.
enum class Distribution { uniform, normal };

/// A queue of work on a CPU or a GPU, for one thread at a time. Arithmetic is exact, so every device
/// gives the same bits.
class Device {
 public:
  virtual ~Device() = default;

  /// "cpu", or "cuda" followed by the card's name.
  [[nodiscard]] virtual std::string name() const = 0;

  /// Another queue on the same hardware; safe to call from any thread. It may read this queue's buffers
  /// once wait() has returned here.
  [[nodiscard]] virtual std::unique_ptr<Device> fork() const = 0;

  virtual Buffer allocate(std::size_t words) = 0;
  virtual Buffer zeros(std::size_t words) = 0;

  /// A buffer of `bytes` bytes, rounded up to words with zeros, which `fill` writes on the host.
  virtual Buffer upload(std::size_t bytes, const std::function<void(std::span<std::byte>)>& fill) = 0;

  /// The first `bytes` bytes of `buffer`, readable after wait(). The buffer must not change afterwards.
  virtual SharedBytes download(const Buffer& buffer, std::size_t bytes) = 0;

  /// Returns once everything queued has run.
  virtual void wait() = 0;

  /// The start of the ChaCha20 keystream of `key` with nonce `stream`.
  virtual Buffer keystream(const Key& key, std::uint64_t stream, std::size_t words) = 0;

  /// Several keystream() and zeros(), which a GPU makes in one launch. One of no words gives an empty buffer.
  virtual std::vector<Buffer> fill(std::span<const Fill> fills);

  virtual void launch(const Launch& launch) = 0;

  /// pack() and multiply() in any form. A device that wraps another passes these two on.
  virtual PackedMatrix pack_as(PackForm form, const Buffer& matrix, MatrixShape shape, int bits) = 0;
  virtual Buffer multiply_as(const ProductForm& form, const Buffer& left, std::size_t rows,
                             const PackedMatrix& right, int bits) = 0;

  PackedMatrix pack(const Buffer& matrix, MatrixShape shape, int bits) {
    return pack_as({}, matrix, shape, bits);
  }

  /// left · rightᵀ modulo 2^bits, for each matrix of the batch. `left` is [batch, rows, depth] and the
  /// result [batch, rows, right.shape.rows].
  Buffer multiply(const Buffer& left, std::size_t rows, const PackedMatrix& right, int bits) {
    return multiply_as({}, left, rows, right, bits);
  }

  /// The same in the field of core/mersenne.h, from row-major matrices. Every element must be below the
  /// prime, as those of the result are. The default is slow: it goes through the host and multiply().
  virtual Buffer multiply_field(const Buffer& left, std::size_t rows, const Buffer& right,
                                MatrixShape right_shape);

  /// A double in each word, for simulations. Whoever sees a few can predict the rest, so they must never
  /// guard a secret. They come from cuRAND on a GPU and from the standard library elsewhere: the same seed
  /// gives the same numbers only on the same kind of device.
  virtual Buffer predictable_numbers(Distribution distribution, std::uint64_t seed, std::size_t count);

  Buffer upload_words(std::span<const std::uint64_t> words);
  std::vector<std::uint64_t> download_words(const Buffer& buffer);

 protected:
  /// These throw unless sizes agree and nothing overflows. The last two return the size of the result.
  static void check_pack(PackForm form, const Buffer& matrix, MatrixShape shape, int bits);
  static std::size_t check_multiply(const ProductForm& form, const Buffer& left, std::size_t rows,
                                    const PackedMatrix& right, int bits);
  static std::size_t check_multiply_field(const Buffer& left, std::size_t rows, const Buffer& right,
                                          MatrixShape right_shape);
};

enum class DeviceChoice { automatic, cpu, cuda };

/// Reads "auto", "cpu" or "cuda".
DeviceChoice parse_device_choice(std::string_view name);

/// `automatic` takes the GPU when the CUDA module loads and finds one, and the CPU otherwise. `cuda`
/// throws bad_input, with the reason, where `automatic` would take the CPU.
std::unique_ptr<Device> open_device(DeviceChoice choice);

}  // namespace tercet
