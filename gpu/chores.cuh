#pragma once

// One kernel draws keystreams, clears buffers and makes small copies between page-locked memory and the card,
// many in a launch. A copy engine would make the stream wait for it, and on a card that several processes
// share, each such wait gives the card away.

#include <cstring>
#include <vector>

#include "core/device.h"
#include "gpu/runtime.cuh"
#include "sharing/chacha.h"

namespace tercet::gpu {

class Chores {
 public:
  static constexpr std::size_t kMostCopyBytes = 256 << 10;
  static constexpr std::size_t kBlockWords = 8;

  Chores() = default;
  Chores(const Chores&) = delete;
  Chores& operator=(const Chores&) = delete;
  ~Chores() { explicit_bzero(&kernel_, sizeof kernel_); }

  /// `on_card` is one end of the copy, and is kept until that is queued.
  void copy(cudaStream_t stream, const Word* from, Word* to, std::size_t words, const Buffer& on_card) {
    if (words > 0) add(stream, words, {.from = from, .to = to, .kind = Kernel::Kind::copy}, on_card);
  }

  /// `to` has room for whole blocks of ChaCha20.
  void fill(cudaStream_t stream, const Fill& fill, const Buffer& to) {
    const Kernel::Kind kind = fill.key != nullptr ? Kernel::Kind::keystream : Kernel::Kind::zeros;
    Kernel::Part& part = add(stream, divide_up(fill.words, kBlockWords),
                             {.to = to.data(), .nonce = fill.stream, .kind = kind}, to);
    if (fill.key != nullptr) std::memcpy(part.key.words, fill.key->expose_secret().data(), Key::kBytes);
  }

  /// Queues all that were added, in no order.
  void flush(cudaStream_t stream) {
    if (kept_.empty()) return;
    run(stream, kernel_, kernel_.parts[kept_.size() - 1].end);
    explicit_bzero(&kernel_, kept_.size() * sizeof(Kernel::Part));
    kept_.clear();
  }

  struct Kernel {
    static constexpr std::size_t kMost = 24;
    enum class Kind { copy, zeros, keystream };

    struct Part {
      std::size_t end;  ///< In calls: a copy takes one for each word, and the others one for each block.
      const Word* from;
      Word* to;
      Word nonce;
      ChaChaKey key;
      Kind kind;
    } parts[kMost];

    __device__ void operator()(std::size_t index) const {
      const Part* part = parts;
      std::size_t start = 0;
      while (index >= part->end) start = part++->end;
      index -= start;
      if (part->kind == Kind::copy) {
        part->to[index] = part->from[index];
        return;
      }
      const ChaChaBlock block =
          part->kind == Kind::zeros ? ChaChaBlock{} : chacha20(part->key, part->nonce, index);
      for (int i = 0; i < 4; ++i) {
        reinterpret_cast<uint4*>(part->to)[4 * index + i] = {block.words[4 * i], block.words[4 * i + 1],
                                                             block.words[4 * i + 2], block.words[4 * i + 3]};
      }
    }
  };

 private:
  Kernel::Part& add(cudaStream_t stream, std::size_t calls, Kernel::Part part, const Buffer& on_card) {
    if (kept_.size() == Kernel::kMost) flush(stream);
    part.end = calls + (kept_.empty() ? 0 : kernel_.parts[kept_.size() - 1].end);
    kept_.push_back(on_card);
    return kernel_.parts[kept_.size() - 1] = part;
  }

  Kernel kernel_ = {};
  std::vector<Buffer> kept_;  // One for each part.
};

}  // namespace tercet::gpu
