#include <algorithm>

#include "gpu/queue.cuh"
#include "gpu/runtime.cuh"

namespace tercet::gpu {
namespace {

void* allocate_pinned(std::size_t bytes) {
  void* block = nullptr;
  check(cudaMallocHost(&block, bytes), "allocating page-locked memory");
  return block;
}

// Releases run in destructors and cannot throw. A fault that they hit shows at the next checked call.
void release_pinned(void* block) {
  cudaFreeHost(block);
}

}  // namespace

void check(cublasStatus_t status, const char* doing) {
  ensure(status == CUBLAS_STATUS_SUCCESS, "cuBLAS failed while ", doing, ": ", cublasGetStatusString(status));
}

Queue::Queue() {
  cudaStream_t new_stream = nullptr;
  check(cudaStreamCreateWithFlags(&new_stream, cudaStreamNonBlocking), "creating a stream");
  stream.reset(new_stream);
  cublasHandle_t handle = nullptr;
  check(cublasCreate(&handle), "starting");
  blas.reset(handle);
  check(cublasSetStream(handle, new_stream), "choosing a stream");
}

Card::Card()
    : pinned_(std::make_shared<BlockPool>(
          BlockPool::Source{allocate_pinned, release_pinned, std::size_t{2} << 30})) {
  cudaDeviceProp properties = {};
  check(cudaGetDeviceProperties(&properties, 0), "looking for a GPU");
  name_ = properties.name;
  ensure(properties.major * 10 + properties.minor >= 75, name_, " is older than compute capability 7.5");

  cudaMemPoolProps settings = {};
  settings.allocType = cudaMemAllocationTypePinned;
  settings.location = {cudaMemLocationTypeDevice, 0};
  cudaMemPool_t pool = nullptr;
  check(cudaMemPoolCreate(&pool, &settings), "creating a memory pool");
  memory_.reset(pool);
  std::uint64_t keep_all = UINT64_MAX;
  check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep_all),
        "setting up a memory pool");
}

std::shared_ptr<Queue> Card::take_queue() {
  std::unique_ptr<Queue> queue;
  {
    const std::lock_guard lock(mutex_);
    if (!idle_.empty()) {
      queue = std::move(idle_.back());
      idle_.pop_back();
    }
  }
  if (!queue) queue = std::make_unique<Queue>();
  return {queue.release(), [card = shared_from_this()](Queue* used) {
            const std::lock_guard lock(card->mutex_);
            card->idle_.emplace_back(used);
          }};
}

Buffer Card::allocate(const std::shared_ptr<Queue>& queue, std::size_t words) {
  ensure(words <= SIZE_MAX / sizeof(Word), "a buffer of ", words, " words is too large");
  void* block = nullptr;
  const cudaError_t status = cudaMallocFromPoolAsync(&block, std::max<std::size_t>(words, 1) * sizeof(Word),
                                                     memory_.get(), queue->stream.get());
  check(status, "allocating GPU memory");
  gauge_.add(words * sizeof(Word));
  const auto release = [this, queue, words](Word* used) {  // The queue keeps its card alive.
    cudaFreeAsync(used, queue->stream.get());
    gauge_.remove(words * sizeof(Word));
  };
  return {{static_cast<Word*>(block), release}, words};
}

}  // namespace tercet::gpu
