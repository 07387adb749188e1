#include "tools/bench/operators/kernel_bench.h"

#include <algorithm>
#include <array>
#include <chrono>

#include "core/cpu_multipliers.h"
#include "core/cuda_module.h"
#include "core/error.h"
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

/// Multiplies and adds in registers, as core/cpu_gemm.cc does for this ring, and does nothing else. Returns
/// how many products that could make: two with each multiplication.
template <class Lane>
std::size_t multiply_only(int bits) {
  constexpr std::size_t kSteps = 1 << 14;
  std::size_t products = 0;
  with_multiplier<Lane>(best_instruction_set(), bits, [&]<class M>(const M& /*multiplier*/) {
    using Vector = typename M::Vector;
    volatile Vector opaque = {};
    M sums[M::kRows][M::kVectors];
    for (std::size_t step = 0; step < kSteps; ++step) {
      Vector columns[M::kVectors];
#pragma GCC unroll 4
      for (Vector& column : columns) column = opaque;
#pragma GCC unroll 4
      for (auto& row : sums) {
        const Vector factor = opaque;
#pragma GCC unroll 4
        for (std::size_t v = 0; v < M::kVectors; ++v) row[v].add_product(factor, columns[v]);
      }
    }
    Lane totals[M::kLanes] = {};
#pragma GCC unroll 16
    for (std::size_t i = 0; i < M::kRows * M::kVectors; ++i)
      sums[i / M::kVectors][i % M::kVectors].add_to(totals);
    opaque = Vector{} + totals[0];
    products = 2 * kSteps * M::kRows * M::kVectors * M::kLanes;
  });
  return products;
}

std::size_t multiply_only(int bits) {
  return bits > 32 ? multiply_only<Word>(bits) : multiply_only<std::uint32_t>(bits);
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
