#include <algorithm>
#include <cstdlib>
#include <optional>
#include <string_view>
#include <vector>

#include "core/cuda_module.h"
#include "gpu/chores.cuh"
#include "gpu/event_stamp.cuh"
#include "gpu/field_gemm.cuh"
#include "gpu/fused_gemm.cuh"
#include "gpu/kernels.cuh"
#include "gpu/queue.cuh"
#include "gpu/ring_gemm.cuh"
#include "gpu/runtime.cuh"
#include "gpu/simulation.cuh"

namespace tercet::gpu {
namespace {

class CudaDevice final : public GaugedDevice, public StampedQueue, public GpuCard {
 public:
  CudaDevice(std::shared_ptr<Card> card, std::optional<FusedGemm> fused)
      : card_(std::move(card)), queue_(card_->take_queue()), blocks_(card_->recycle(queue_)), fused_(fused) {}

  /// Copies still queued use `in_flight_`, and kernels may read other queues' buffers.
  ~CudaDevice() override {
    cudaSetDevice(card_->number());
    cudaStreamSynchronize(queue_->stream.get());
    blocks_->trim();
  }

  [[nodiscard]] std::string name() const override { return "cuda (" + card_->name() + ")"; }
  [[nodiscard]] MemoryGauge& gauge() const override { return card_->gauge(); }
  void trim() const override {
    blocks_->trim();
    card_->trim();
  }
  [[nodiscard]] int number() const override { return card_->number(); }
  [[nodiscard]] std::string bus_id() const override { return card_->bus_id(); }
  [[nodiscard]] Memory memory() const override { return card_->memory(); }

  [[nodiscard]] std::unique_ptr<Device> fork() const override {
    auto other = std::make_unique<CudaDevice>(card_, fused_);
    // Puts its work after the allocations made here, in a way that compute-sanitizer can follow.
    cudaEvent_t event = nullptr;
    check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "creating an event");
    const std::unique_ptr<CUevent_st, decltype(&cudaEventDestroy)> owner(event, cudaEventDestroy);
    check(cudaEventRecord(event, stream()), "recording an event");
    check(cudaStreamWaitEvent(other->stream(), event), "ordering two streams");
    return other;
  }

  Buffer allocate(std::size_t words) override {
    // compute-sanitizer can follow only what the driver hands out.
    static const bool kRecycles = std::getenv("TERCET_EXACT_GPU_BUFFERS") == nullptr;
    return kRecycles && words <= kMostRecycledWords ? card_->allocate(*blocks_, words)
                                                    : card_->allocate(queue_, words);
  }

  Buffer zeros(std::size_t words) override {
    Buffer buffer = allocate(words);
    check(cudaMemsetAsync(buffer.data(), 0, words * sizeof(Word), stream()), "clearing a buffer");
    return buffer;
  }

  Buffer upload(std::size_t bytes, const std::function<void(std::span<std::byte>)>& fill) override {
    Buffer buffer = allocate(divide_up(bytes, sizeof(Word)));
    const std::size_t padded = buffer.size() * sizeof(Word);
    std::byte* host = in_flight_.emplace_back(card_->pinned(padded)).get();
    std::fill(host + bytes, host + padded, std::byte{0});
    fill({host, bytes});
    if (bytes <= Chores::kMostCopyBytes) {
      ahead_.copy(stream(), reinterpret_cast<const Word*>(host), buffer.data(), buffer.size(), buffer);
      return buffer;
    }
    check(cudaMemcpyAsync(buffer.data(), host, padded, cudaMemcpyHostToDevice, stream()),
          "copying to the GPU");
    return buffer;
  }

  SharedBytes download(const Buffer& buffer, std::size_t bytes) override {
    ensure(bytes <= buffer.size() * sizeof(Word), "a download is larger than its buffer");
    const std::shared_ptr<std::byte>& host =
        in_flight_.emplace_back(card_->pinned(round_up(bytes, sizeof(Word))));
    ahead_.flush(stream());
    if (bytes <= Chores::kMostCopyBytes) {
      downloads_.copy(stream(), buffer.data(), reinterpret_cast<Word*>(host.get()),
                      divide_up(bytes, sizeof(Word)), buffer);
      return {host, bytes};
    }
    check(cudaMemcpyAsync(host.get(), buffer.data(), bytes, cudaMemcpyDeviceToHost, stream()),
          "copying from the GPU");
    return {host, bytes};
  }

  void wait() override {
    ahead_.flush(stream());
    downloads_.flush(stream());
    check(cudaStreamSynchronize(stream()), "running kernels");
    in_flight_.clear();
  }

  Buffer keystream(const Key& key, std::uint64_t nonce, std::size_t words) override {
    const Fill only = {&key, nonce, words};
    return fill({&only, 1}).front();
  }

  std::vector<Buffer> fill(std::span<const Fill> fills) override {
    std::size_t words = 0;
    for (const Fill& each : fills) words += round_up(each.words, Chores::kBlockWords);
    const Buffer all = allocate(words);
    std::vector<Buffer> buffers;
    words = 0;
    for (const Fill& each : fills) {
      buffers.push_back(each.words == 0 ? Buffer{} : all.slice(words, each.words));
      if (each.words > 0) ahead_.fill(stream(), each, buffers.back());
      words += round_up(each.words, Chores::kBlockWords);
    }
    return buffers;
  }

  void launch(const Launch& launch) override {
    ahead_.flush(stream());
    launch_kernel(stream(), launch);
  }

  PackedMatrix pack_as(PackForm form, const Buffer& matrix, MatrixShape shape, int bits) override {
    check_pack(form, matrix, shape, bits);
    ahead_.flush(stream());
    return pack_digits(*this, *queue_, form, matrix, shape, bits);
  }

  Buffer multiply_as(const ProductForm& form, const Buffer& left, std::size_t rows, const PackedMatrix& right,
                     int bits) override {
    check_multiply(form, left, rows, right, bits);
    ahead_.flush(stream());
    if (fused_ && FusedGemm::beats_cublas(rows, right.shape))
      return fused_->multiply(*this, stream(), form, left, rows, right, bits);
    return multiply_digits(*this, *queue_, form, left, rows, right, bits);
  }

  Buffer multiply_field(const Buffer& left, std::size_t rows, const Buffer& right,
                        MatrixShape right_shape) override {
    Buffer result = allocate(check_multiply_field(left, rows, right, right_shape));
    ahead_.flush(stream());
    multiply_field_on_gpu(*this, *queue_, {left.data(), rows, right.data(), right_shape, result.data()});
    return result;
  }

  Buffer predictable_numbers(Distribution distribution, std::uint64_t seed, std::size_t count) override {
    if (!simulation_) simulation_.emplace(stream());
    const Buffer buffer = allocate(round_up(count, 2));  // Normal numbers come in pairs.
    if (count > 0) simulation_->fill(distribution, seed, buffer);
    return buffer.slice(0, count);
  }

  std::unique_ptr<QueueStamp> stamp() override {
    ahead_.flush(stream());
    downloads_.flush(stream());
    return std::make_unique<EventStamp>(stream());
  }

  /// Whatever queues work asks for this first, and so runs on the right GPU.
  [[nodiscard]] cudaStream_t stream() const {
    card_->select();
    return queue_->stream.get();
  }

 private:
  static constexpr std::size_t kMostRecycledWords = 1 << 17;

  std::shared_ptr<Card> card_;
  std::shared_ptr<Queue> queue_;
  std::shared_ptr<BlockPool> blocks_;
  std::optional<FusedGemm> fused_;
  std::vector<std::shared_ptr<std::byte>> in_flight_;  // Host memory that queued copies use.
  Chores ahead_;                                       // What the next kernel may read.
  Chores downloads_;
  std::optional<SimulationGenerator> simulation_;
};

std::shared_ptr<Card> open_card(std::string_view version, int number) {
  ensure(version == TERCET_VERSION, "the CUDA module is from Tercet " TERCET_VERSION);
  return std::make_shared<Card>(number);
}

}  // namespace
}  // namespace tercet::gpu

tercet::Device* tercet_open_gpu(const char* version, int number) {
  using namespace tercet::gpu;
  const std::shared_ptr<Card> card = open_card(version, number);
  return new CudaDevice(card, FusedGemm::for_card(number));
}

tercet::CudaBaseline* tercet_open_cuda_baseline(const char* version) {
  using namespace tercet::gpu;
  auto device = std::make_unique<CudaDevice>(open_card(version, 0), std::nullopt);
  const auto copy = [stream = device->stream()](const tercet::Buffer& from, const tercet::Buffer& to) {
    tercet::ensure(from.size() == to.size(), "a copy is between buffers of different sizes");
    check(cudaMemcpyAsync(to.data(), from.data(), from.size() * sizeof(tercet::Word),
                          cudaMemcpyDeviceToDevice, stream),
          "copying on the GPU");
  };
  return new tercet::CudaBaseline{std::move(device), copy};
}
