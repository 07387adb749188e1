#include "core/cpu_device.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "core/block_pool.h"
#include "core/cpu_field_gemm.h"
#include "core/cpu_gemm.h"
#include "core/error.h"
#include "core/machine.h"
#include "core/portable.h"
#include "core/thread_pool.h"

namespace tercet {
namespace {

using WideGemm = CpuGemm<Word, Word>;
using NarrowGemm = CpuGemm<Word, std::uint32_t>;

constexpr std::size_t kBlockWords = 8;  // Of ChaCha20.

/// Small pieces pay for waking a thread only where it finds an idle core.
std::size_t words_per_piece(std::size_t threads) {
  return (std::size_t{1} << 16) / std::bit_floor(std::clamp<std::size_t>(threads, 2, 8));
}

void* allocate_host(std::size_t bytes) {
  // Huge pages spare a large block most of its page faults. Where they are off, the advice does nothing.
  constexpr std::size_t kHugePage = std::size_t{2} << 20;
  const std::size_t alignment = bytes >= kHugePage ? kHugePage : 64;
  const std::size_t size = round_up(bytes, alignment);
  void* block = has_room_for(size) ? std::aligned_alloc(alignment, size) : nullptr;
  ensure(block != nullptr, "out of memory: could not allocate ", divide_up(bytes, std::size_t{1} << 20),
         " MiB more. Send fewer or shorter texts at once.");
  if (alignment == kHugePage) madvise(block, bytes, MADV_HUGEPAGE);
  return block;
}

class CpuDevice final : public GaugedDevice {
 public:
  [[nodiscard]] std::string name() const override { return "cpu"; }
  [[nodiscard]] std::unique_ptr<Device> fork() const override { return std::make_unique<CpuDevice>(*this); }
  [[nodiscard]] MemoryGauge& gauge() const override { return blocks_->gauge(); }
  void trim() const override { blocks_->trim(); }

  Buffer allocate(std::size_t words) override {
    const std::shared_ptr<std::byte> block = blocks_->take(words * sizeof(Word));
    return {{block, reinterpret_cast<Word*>(block.get())}, words};
  }

  Buffer zeros(std::size_t words) override { return fill_one({.words = words}); }

  Buffer upload(std::size_t bytes, const std::function<void(std::span<std::byte>)>& fill) override {
    Buffer buffer = allocate(divide_up(bytes, sizeof(Word)));
    if (bytes > 0) buffer.data()[buffer.size() - 1] = 0;
    fill({reinterpret_cast<std::byte*>(buffer.data()), bytes});
    return buffer;
  }

  SharedBytes download(const Buffer& buffer, std::size_t bytes) override {
    ensure(bytes <= buffer.size() * sizeof(Word), "a download is larger than its buffer");
    return {{buffer.owner(), reinterpret_cast<const std::byte*>(buffer.data())}, bytes};
  }

  void wait() override {}

  Buffer keystream(const Key& key, std::uint64_t stream, std::size_t words) override {
    return fill_one({&key, stream, words});
  }

  /// The threads share all the buffers as one job, in which each buffer starts at a block of the cipher.
  std::vector<Buffer> fill(std::span<const Fill> fills) override {
    std::vector<Buffer> buffers;
    buffers.reserve(fills.size());
    std::vector<std::size_t> starts(fills.size() + 1);
    for (std::size_t i = 0; i < fills.size(); ++i) {
      buffers.push_back(fills[i].words == 0 ? Buffer{} : allocate(fills[i].words));
      starts[i + 1] = starts[i] + round_up(fills[i].words, kBlockWords);
    }
    threads_->for_each(starts.back(), words_per_piece_, [&](std::size_t begin, std::size_t end) {
      for (std::size_t i = std::ranges::upper_bound(starts, begin) - starts.begin() - 1; starts[i] < end;
           ++i) {
        const auto& [key, stream, words] = fills[i];
        const std::size_t first = std::max(begin, starts[i]) - starts[i];
        const std::span<Word> part(buffers[i].data() + first, std::min(end - starts[i], words) - first);
        if (key == nullptr) {
          std::fill_n(part.data(), part.size(), 0);
        } else if (!part.empty()) {
          fill_keystream(*key, stream, first / kBlockWords, part);
        }
      }
    });
    return buffers;
  }

  void launch(const Launch& launch) override {
    // Pieces of a multiple of 64 elements never share a word of packed bits.
    const std::size_t grain = round_up(divide_up(words_per_piece_, launch.work), 64);
    threads_->for_each(launch.count, grain, [&](std::size_t begin, std::size_t end) {
      launch.on_host(launch.arguments, begin, end);
    });
  }

  PackedMatrix pack_as(PackForm form, const Buffer& matrix, MatrixShape shape, int bits) override {
    check_pack(form, matrix, shape, bits);
    if (bits <= 32) {
      const Buffer words = allocate(NarrowGemm::packed_elements(shape, bits) / 2);
      NarrowGemm::pack(*threads_, matrix.data(), shape, reinterpret_cast<std::uint32_t*>(words.data()), form,
                       bits);
      return {words, shape, bits};
    }
    PackedMatrix packed = {{}, shape, bits, form.shorts};
    packed.words = allocate(WideGemm::packed_elements(shape, packed.stored_bits()));
    WideGemm::pack(*threads_, matrix.data(), shape, packed.words.data(), form, packed.stored_bits());
    return packed;
  }

  Buffer multiply_as(const ProductForm& form, const Buffer& left, std::size_t rows, const PackedMatrix& right,
                     int bits) override {
    Buffer result = allocate(check_multiply(form, left, rows, right, bits));
    if (right.bits <= 32) {
      NarrowGemm::multiply(*threads_, left.data(), rows,
                           reinterpret_cast<const std::uint32_t*>(right.words.data()), right.shape,
                           result.data(), best_instruction_set(), form, bits, right.bits);
    } else {
      WideGemm::multiply(*threads_, left.data(), rows, right.words.data(), right.shape, result.data(),
                         best_instruction_set(), form, bits, right.stored_bits());
    }
    return result;
  }

  Buffer multiply_field(const Buffer& left, std::size_t rows, const Buffer& right,
                        MatrixShape right_shape) override {
    Buffer result = allocate(check_multiply_field(left, rows, right, right_shape));
    multiply_field_on_cpu(*threads_, {left.data(), rows, right.data(), right_shape, result.data()});
    return result;
  }

 private:
  Buffer fill_one(const Fill& one) { return fill({&one, 1}).front(); }

  std::shared_ptr<ThreadPool> threads_ = std::make_shared<ThreadPool>();
  std::size_t words_per_piece_ = words_per_piece(threads_->size());
  std::shared_ptr<BlockPool> blocks_ =
      std::make_shared<BlockPool>(BlockPool::Source{allocate_host, std::free, std::size_t{1} << 30});
};

}  // namespace

std::unique_ptr<Device> make_cpu_device() {
  return std::make_unique<CpuDevice>();
}

}  // namespace tercet
