#include <algorithm>
#include <array>

#include "gpu/card_setup.cuh"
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

Queue::Queue() {
  cudaStream_t new_stream = nullptr;
  check(cudaStreamCreateWithFlags(&new_stream, cudaStreamNonBlocking), "creating a stream");
  stream.reset(new_stream);
  cublasHandle_t handle = nullptr;
  check(cublasCreate(&handle), "starting");
  blas.reset(handle);
  check(cublasSetStream(handle, new_stream), "choosing a stream");
}

Card::Card(int number)
    : number_(number),
      name_(usable_card_name(number)),
      pinned_(std::make_shared<BlockPool>(
          BlockPool::Source{allocate_pinned, release_pinned, std::size_t{2} << 30})) {
  select();
  memory_.reset(create_memory_pool(number_));
}

void Card::select() const {
  int current = -1;
  cudaGetDevice(&current);
  if (current != number_) check(cudaSetDevice(number_), "choosing a GPU");
}

std::string Card::bus_id() const {
  std::array<char, 32> text{};
  check(cudaDeviceGetPCIBusId(text.data(), text.size(), number_), "asking for a GPU's address");
  return text.data();
}

Memory Card::memory() const {
  select();
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "asking for the free memory");
  const auto of_pool = [&](cudaMemPoolAttr attribute) {
    std::uint64_t bytes = 0;
    check(cudaMemPoolGetAttribute(memory_.get(), attribute, &bytes), "asking for a memory pool's size");
    return bytes;
  };
  const std::uint64_t reserved = of_pool(cudaMemPoolAttrReservedMemCurrent);
  const std::uint64_t kept = reserved - std::min(reserved, of_pool(cudaMemPoolAttrUsedMemCurrent));
  return {std::min<std::uint64_t>(free + kept, total), total};
}

void Card::trim() const {
  select();
  check(cudaDeviceSynchronize(), "waiting for memory to be released");
  check(cudaMemPoolTrimTo(memory_.get(), 0), "shrinking a memory pool");
}

std::shared_ptr<std::byte> Card::pinned(std::size_t bytes) {
  select();
  return pinned_->take(bytes);
}

std::shared_ptr<Queue> Card::take_queue() {
  select();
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

void* Card::take(const Queue& queue, std::size_t bytes) {
  select();
  void* block = nullptr;
  check(cudaMallocFromPoolAsync(&block, bytes, memory_.get(), queue.stream.get()), "allocating GPU memory");
  return block;
}

void Card::release(const Queue& queue, void* block) const {
  cudaSetDevice(number_);
  cudaFreeAsync(block, queue.stream.get());
}

// In each of these, the queue keeps its card alive.
Buffer Card::allocate(const std::shared_ptr<Queue>& queue, std::size_t words) {
  ensure(words <= SIZE_MAX / sizeof(Word), "a buffer of ", words, " words is too large");
  void* block = take(*queue, std::max<std::size_t>(words, 1) * sizeof(Word));
  gauge_.add(words * sizeof(Word));
  const auto give_back = [this, queue, words](Word* used) {
    release(*queue, used);
    gauge_.remove(words * sizeof(Word));
  };
  return {{static_cast<Word*>(block), give_back}, words};
}

Buffer Card::allocate(BlockPool& blocks, std::size_t words) {
  const std::shared_ptr<std::byte> block = blocks.take(words * sizeof(Word));
  gauge_.add(words * sizeof(Word));
  return {{reinterpret_cast<Word*>(block.get()),
           [this, block, words](Word*) { gauge_.remove(words * sizeof(Word)); }},
          words};
}

std::shared_ptr<BlockPool> Card::recycle(const std::shared_ptr<Queue>& queue) {
  return std::make_shared<BlockPool>(
      BlockPool::Source{[this, queue](std::size_t bytes) { return take(*queue, bytes); },
                        [this, queue](void* block) { release(*queue, block); }, std::size_t{32} << 20});
}

}  // namespace tercet::gpu
