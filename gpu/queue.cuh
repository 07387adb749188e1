#pragma once

#include <cuda_runtime.h>

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "core/block_pool.h"
#include "core/gpu_card.h"
#include "gpu/blas.cuh"

namespace tercet::gpu {

/// A stream and its cuBLAS handle. Both are slow to create, so the card recycles them.
struct Queue {
  Queue();
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;

  std::unique_ptr<CUstream_st, decltype(&cudaStreamDestroy)> stream = {nullptr, cudaStreamDestroy};
  std::unique_ptr<cublasContext, decltype(&cublasDestroy)> blas = {nullptr, cublasDestroy};
};

/// What all the queues on one GPU share. Thread-safe.
class Card : public std::enable_shared_from_this<Card> {
 public:
  explicit Card(int number);

  /// CUDA launches on the GPU that the calling thread chose last, and threads serve several.
  void select() const;

  [[nodiscard]] int number() const { return number_; }
  [[nodiscard]] std::string bus_id() const;
  [[nodiscard]] Memory memory() const;
  void trim() const;

  [[nodiscard]] const std::string& name() const { return name_; }
  MemoryGauge& gauge() { return gauge_; }

  /// Page-locked host memory, which the card copies without a staging step.
  std::shared_ptr<std::byte> pinned(std::size_t bytes);

  /// A queue that nobody else is using, until its last owner lets go of it.
  std::shared_ptr<Queue> take_queue();

  /// Card memory from a pool, valid from now on in `queue`'s order and released in that order too.
  Buffer allocate(const std::shared_ptr<Queue>& queue, std::size_t words);

  /// The same from `blocks`, which recycle() made for that queue.
  Buffer allocate(BlockPool& blocks, std::size_t words);

  /// Blocks that only `queue` uses again, which takes no call to the driver.
  std::shared_ptr<BlockPool> recycle(const std::shared_ptr<Queue>& queue);

 private:
  void* take(const Queue& queue, std::size_t bytes);
  void release(const Queue& queue, void* block) const;

  const int number_;
  std::string name_;
  MemoryGauge gauge_;
  std::unique_ptr<CUmemPoolHandle_st, decltype(&cudaMemPoolDestroy)> memory_ = {nullptr, cudaMemPoolDestroy};
  std::shared_ptr<BlockPool> pinned_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Queue>> idle_;
};

}  // namespace tercet::gpu
