#include <algorithm>

#include "core/heads.h"
#include "gpu/digit_planes.cuh"
#include "gpu/ring_gemm.cuh"
#include "gpu/runtime.cuh"

namespace tercet::gpu {
namespace {

/// Splits four neighbouring words of a row.
struct SplitDigits {
  const Word* matrix;
  PackSource source;
  Planes planes;
  bool reversed;
  std::uint32_t* out;

  __device__ void operator()(std::size_t i) const {
    constexpr Word kHalves = 0x8080808080808080;
    const std::size_t quads = planes.segment / 4;
    const std::size_t piece = i / quads;  // One segment of one row.
    const std::size_t row = piece / planes.segments % planes.padded_rows;
    const std::size_t batch = piece / planes.segments / planes.padded_rows;
    const std::size_t first = piece % planes.segments * planes.segment + i % quads * 4;
    Word words[4] = {};
    for (std::size_t j = 0; j < 4; ++j) {
      if (row >= planes.shape.rows || first + j >= planes.shape.depth) continue;
      words[j] =
          (source.entry(matrix, source.row_start(batch, row) + (first + j) * source.depth_stride) + kHalves) ^
          kHalves;
    }
    for (std::size_t digit = 0; digit < planes.digits; ++digit) {
      std::uint32_t quad = 0;
      for (std::size_t j = 0; j < 4; ++j)
        quad |= static_cast<std::uint32_t>(words[j] >> (8 * digit) & 255) << (8 * j);
      out[(piece * planes.digits + (reversed ? planes.digits - 1 - digit : digit)) * quads + i % quads] =
          quad;
    }
  }
};

/// Adds up sums laid out as [segments, digits, batch, left's padded rows, right's padded rows].
struct JoinDigits {
  const std::int32_t* sums;
  Planes left;
  Planes right;
  int bits;
  Heads results;
  const Word* addend;
  Word factor;
  Word* out;

  __device__ void operator()(std::size_t i) const {
    const std::size_t row = i / right.shape.rows;
    const std::size_t column = i % right.shape.rows;
    const std::size_t matrix = row / left.shape.rows;
    const std::size_t padded_row = matrix * left.padded_rows + row % left.shape.rows;
    const std::size_t stride = left.shape.batch * left.padded_rows * right.padded_rows;
    const std::int32_t* sum = sums + padded_row * right.padded_rows + column;
    Word total = addend != nullptr ? addend[matrix / results.count * right.shape.rows + column] * factor : 0;
    for (std::size_t segment = 0; segment < left.segments; ++segment) {
      for (std::size_t digit = 0; digit < left.digits; ++digit, sum += stride) {
        total += static_cast<Word>(std::int64_t{*sum}) << (8 * digit);
      }
    }
    out[results.at(matrix, row % left.shape.rows, column)] = low_bits(total, bits);
  }
};

Buffer split(Device& device, const Queue& queue, PackForm form, const Buffer& matrix, const Planes& planes,
             bool reversed) {
  const std::size_t bytes = planes.shape.batch * planes.matrix_bytes();
  Buffer out = device.allocate(bytes / sizeof(Word));
  run(queue.stream.get(),
      SplitDigits{matrix.data(),
                  {planes.shape, form},
                  planes,
                  reversed,
                  reinterpret_cast<std::uint32_t*>(out.data())},
      bytes / planes.digits / 4);
  return out;
}

/// cuBLAS takes its sizes as int.
int to_int(std::size_t size) {
  return static_cast<int>(element_count({size}));
}

}  // namespace

PackedMatrix pack_digits(Device& device, const Queue& queue, PackForm form, const Buffer& matrix,
                         MatrixShape shape, int bits) {
  PackedMatrix packed = {{}, shape, bits, form.shorts};
  packed.words = split(device, queue, form, matrix, Planes(shape, packed.stored_bits()), true);
  return packed;
}

Buffer multiply_digits(Device& device, const Queue& queue, const ProductForm& form, const Buffer& left,
                       std::size_t rows, const PackedMatrix& right, int bits) {
  const std::size_t batch = right.shape.batch;
  const Planes a({batch, rows, right.shape.depth}, bits);
  const Planes b(right.shape, right.stored_bits());
  const std::size_t matrix_sums = element_count({a.padded_rows, b.padded_rows});
  const Buffer digits = split(device, queue, {form.heads}, left, a, false);
  // Cleared only because compute-sanitizer misses the stores of some cuBLAS kernels, and reports the reads.
  const Buffer sums = device.zeros(a.segments * a.digits * element_count({batch, matrix_sums}) / 2);

  const std::int32_t one = 1;
  const std::int32_t zero = 0;
  auto* sum = reinterpret_cast<std::int32_t*>(sums.data());
  for (std::size_t segment = 0; segment < a.segments; ++segment) {
    for (std::size_t digit = 0; digit < a.digits; ++digit, sum += batch * matrix_sums) {
      const std::size_t pairs = std::min(digit + 1, b.digits);  // Of digits whose places add up to this one.
      const auto* from_a = reinterpret_cast<const std::int8_t*>(digits.data()) +
                           (segment * a.digits + digit + 1 - pairs) * a.segment;
      const auto* from_b = reinterpret_cast<const std::int8_t*>(right.words.data()) +
                           ((segment + 1) * b.digits - pairs) * b.segment;
      // cuBLAS is column-major, so it computes the transpose.
      check(cublasGemmStridedBatchedEx(
                queue.blas.get(), CUBLAS_OP_T, CUBLAS_OP_N, to_int(b.padded_rows), to_int(a.padded_rows),
                to_int(pairs * a.segment), &one, from_b, CUDA_R_8I, to_int(b.row_bytes()), b.matrix_bytes(),
                from_a, CUDA_R_8I, to_int(a.row_bytes()), a.matrix_bytes(), &zero, sum, CUDA_R_32I,
                to_int(b.padded_rows), matrix_sums, to_int(batch), CUBLAS_COMPUTE_32I, CUBLAS_GEMM_DEFAULT),
            "multiplying");
    }
  }

  Buffer result = device.allocate(batch * rows * right.shape.rows);
  run(queue.stream.get(),
      JoinDigits{reinterpret_cast<const std::int32_t*>(sums.data()),
                 a,
                 b,
                 bits,
                 {form.heads, rows, right.shape.rows},
                 form.addend.size() == 0 ? nullptr : form.addend.data(),
                 form.factor,
                 result.data()},
      result.size());
  return result;
}

}  // namespace tercet::gpu
