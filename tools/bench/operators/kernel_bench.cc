#include "tools/bench/operators/kernel_bench.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include <algorithm>
#include <array>
#include <chrono>

#include "core/cuda_module.h"
#include "core/error.h"
#include "core/instruction_set.h"
#include "core/portable.h"
#include "core/thread_pool.h"
#include "sharing/launch.h"

namespace tercet {
namespace {

using sharing::Residues;

constexpr double kSampleSeconds = 0.01;
constexpr std::size_t kUncachedWords = std::size_t{1} << 25;  // 256 MiB.
constexpr std::size_t kMostCopies = 256;

/// Something to time, which queues its work on `device`.
struct Job {
  Device* device;
  std::function<void()> call;

  [[nodiscard]] double seconds_for(std::size_t calls) const {
    device->wait();
    const auto start = std::chrono::steady_clock::now();
    for (std::size_t i = 0; i < calls; ++i) call();
    device->wait();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
};

/// The jobs take turns, so that a drifting clock rate favours none.
std::vector<CallSeconds> time_jobs(const std::vector<Job>& jobs) {
  std::vector<std::size_t> calls(jobs.size(), 1);
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    jobs[i].call();  // The first may load code or allocate memory.
    while (jobs[i].seconds_for(calls[i]) < kSampleSeconds) calls[i] *= 2;
  }
  std::vector<std::array<double, KernelReport::kSamples>> samples(jobs.size());
  for (int sample = 0; sample < KernelReport::kSamples; ++sample) {
    for (std::size_t i = 0; i < jobs.size(); ++i)
      samples[i][sample] = jobs[i].seconds_for(calls[i]) / calls[i];
  }
  std::vector<CallSeconds> times;
  for (auto& seconds : samples) {
    std::ranges::sort(seconds);
    times.push_back({seconds[seconds.size() / 2], seconds.front(), seconds.back()});
  }
  return times;
}

/// The sum of a matrix's rows, each times its factor.
std::vector<Word> combine_rows(const std::vector<Word>& matrix, const std::vector<Word>& factors,
                               Residues residues) {
  std::vector<Word> sum(matrix.size() / factors.size());
  for (std::size_t row = 0; row < factors.size(); ++row) {
    for (std::size_t i = 0; i < sum.size(); ++i)
      sum[i] = residues.add(sum[i], residues.multiply(factors[row], matrix[row * sum.size() + i]));
  }
  return sum;
}

/// Each row of a matrix times `vector`.
std::vector<Word> times_vector(const std::vector<Word>& matrix, const std::vector<Word>& vector,
                               Residues residues) {
  std::vector<Word> products(matrix.size() / vector.size());
  for (std::size_t row = 0; row < products.size(); ++row) {
    for (std::size_t i = 0; i < vector.size(); ++i)
      products[row] =
          residues.add(products[row], residues.multiply(vector[i], matrix[row * vector.size() + i]));
  }
  return products;
}

/// A job that multiplies by another copy of the weights each time, so that it finds none in a cache. It is
/// first checked by Freivalds' method, with odd factors so that no single wrong word can hide.
Job product_job(Device& device, const Key& key, std::optional<int> bits, ProductTiming& timing) {
  const ProductShape shape = timing.shape;
  const Residues residues = {bits ? ones(*bits) : Residues::kField61};
  const auto draw = [&](std::uint64_t stream, std::size_t rows) {
    if (bits) return device.keystream(key, stream, rows * shape.depth);
    const Buffer words = device.keystream(key, stream, 2 * rows * shape.depth);
    Buffer elements = device.allocate(rows * shape.depth);
    launch(device, sharing::DrawElements{residues, words.data(), elements.data()}, elements.size());
    return elements;
  };
  const Buffer left = draw(0, shape.rows);
  const Buffer right = draw(1, shape.columns);
  const MatrixShape weights = {1, shape.columns, shape.depth};
  std::vector<PackedMatrix> copies;
  while (copies.empty() ||
         (copies.size() < kMostCopies && copies.size() * copies[0].words.size() < kUncachedWords))
    copies.push_back(bits ? device.pack(right, weights, *bits)
                          : PackedMatrix{draw(1, shape.columns), weights});
  const auto multiply = [&device, left, copies, shape, bits](std::size_t turn) {
    const PackedMatrix& copy = copies[turn % copies.size()];
    return bits ? device.multiply(left, shape.rows, copy, *bits)
                : device.multiply_field(left, shape.rows, copy.words, copy.shape);
  };

  const Buffer result = multiply(copies.size() - 1);
  std::vector<Word> factors = device.download_words(device.keystream(key, 2, shape.columns));
  for (Word& factor : factors) factor |= 1;
  ensure(times_vector(device.download_words(result), factors, residues) ==
             times_vector(device.download_words(left),
                          combine_rows(device.download_words(right), factors, residues), residues),
         "a product on ", device.name(), " is wrong");
  timing.bytes = (left.size() + copies[0].words.size() + result.size()) * sizeof(Word);
  return {&device, [multiply, turn = std::size_t{0}]() mutable { multiply(turn++); }};
}

constexpr std::size_t kSteps = 1 << 14;
constexpr std::size_t kChains =
    14;  // Enough to hide a multiplier's latency, and few enough for 16 registers.

/// Multiplies in registers and does nothing else. Returns how many products that made.
template <class Element, std::size_t VectorBytes>
TERCET_INLINE std::size_t multiply_only() {
  typedef Element Vector __attribute__((vector_size(VectorBytes)));
  volatile Vector opaque = Vector{} + 3;
  const Vector factor = opaque;
  Vector chains[kChains];
  for (Vector& chain : chains) chain = opaque;
  for (std::size_t step = 0; step < kSteps; ++step) {
#pragma GCC unroll 14
    for (Vector& chain : chains) chain *= factor;
  }
  for (const Vector& chain : chains) opaque = chain;
  return kSteps * kChains * VectorBytes / sizeof(Element);
}

TERCET_AVX512 std::size_t multiply_only_avx512(bool wide) {
  return wide ? multiply_only<Word, 64>() : multiply_only<std::uint32_t, 64>();
}

TERCET_AVX2 std::size_t multiply_only_avx2([[maybe_unused]] bool wide) {
#ifdef __x86_64__
  if (wide) {  // AVX2 has no 64-bit product. Four of them take one multiply of each of these kinds.
    volatile __m256i opaque = _mm256_set1_epi32(3);
    const __m256i factor = opaque;
    __m256i low[kChains / 2] = {};
    __m256i cross[kChains / 2] = {};
    for (std::size_t step = 0; step < kSteps; ++step) {
#pragma GCC unroll 7
      for (std::size_t i = 0; i < kChains / 2; ++i) {
        low[i] = _mm256_mul_epu32(low[i], factor);
        cross[i] = _mm256_mullo_epi32(cross[i], factor);
        asm volatile("" : "+x"(low[i]), "+x"(cross[i]));  // Keeps them, and in registers.
      }
    }
    return kSteps * kChains / 2 * 4;
  }
#endif
  return multiply_only<std::uint32_t, 32>();
}

/// With the instructions that core/cpu_gemm.cc chooses for this ring.
std::size_t multiply_only(int bits) {
  const InstructionSet set = best_instruction_set();
  if (set == InstructionSet::avx512) return multiply_only_avx512(bits > 32);
  if (set == InstructionSet::avx2) return multiply_only_avx2(bits > 32);
  return bits > 32 ? multiply_only<Word, 8>() : multiply_only<std::uint32_t, 16>();
}

/// The best sample, since a limit is wanted.
double multiply_limit(Device& cpu, ThreadPool& threads, int bits) {
  constexpr std::size_t kPieces = 256;
  const auto on_all_cores = [&] {
    threads.for_each(kPieces, 1, [&](std::size_t begin, std::size_t end) {
      for (std::size_t piece = begin; piece < end; ++piece) multiply_only(bits);
    });
  };
  return kPieces * multiply_only(bits) / time_jobs({{&cpu, on_all_cores}})[0].least;
}

double copy_rate(Device& device, const std::function<void(const Buffer&, const Buffer&)>& copy) {
  const Buffer from = device.keystream(Key::random(), 0, kUncachedWords);
  const Buffer to = device.allocate(kUncachedWords);
  return 2 * kUncachedWords * sizeof(Word) / time_jobs({{&device, [&] { copy(from, to); }}})[0].least;
}

}  // namespace

KernelReport bench_kernel(Device& device, const std::vector<ProductShape>& shapes, std::optional<int> bits) {
  KernelReport report;
  const std::unique_ptr<CudaBaseline> baseline = device.name() == "cpu" ? nullptr : open_cuda_baseline();
  if (baseline) {
    report.copy_bytes_per_second = copy_rate(*baseline->device, baseline->copy);
  } else {
    ThreadPool threads;
    if (bits) report.multiply_limit = multiply_limit(device, threads, *bits);
    report.copy_bytes_per_second = copy_rate(device, [&](const Buffer& from, const Buffer& to) {
      threads.for_each(from.size(), 1 << 18, [&](std::size_t begin, std::size_t end) {
        std::copy(from.data() + begin, from.data() + end, to.data() + begin);
      });
    });
  }
  const Key key = Key::random();
  for (const ProductShape& shape : shapes) {
    ProductTiming timing = {.shape = shape};
    std::vector<Job> jobs = {product_job(device, key, bits, timing)};
    if (baseline && bits) jobs.push_back(product_job(*baseline->device, key, bits, timing));
    const std::vector<CallSeconds> times = time_jobs(jobs);
    timing.seconds = times.front();
    if (jobs.size() > 1) timing.cublas_seconds = times.back();
    report.products.push_back(timing);
  }
  return report;
}

}  // namespace tercet
