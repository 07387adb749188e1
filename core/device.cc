#include "core/device.h"

#include <algorithm>
#include <cstring>
#include <random>

#include "core/error.h"
#include "core/mersenne.h"

namespace tercet {
namespace {

void check_heads(std::size_t batch, std::size_t heads) {
  ensure(heads > 0 && batch % heads == 0, "a batch of ", batch, " matrices cannot have ", heads, " heads");
}

}  // namespace

std::size_t element_count(std::initializer_list<std::size_t> sizes) {
  std::size_t count = 1;
  for (const std::size_t size : sizes) {
    ensure(size > 0, "a tensor has a dimension of zero");
    ensure(size <= kMaxElements / count, "a tensor has more than ", kMaxElements, " elements");
    count *= size;
  }
  return count;
}

Buffer Buffer::slice(std::size_t offset, std::size_t size) const {
  ensure(offset <= size_ && size <= size_ - offset, "a slice reaches beyond its buffer");
  return {{words_, words_.get() + offset}, size};
}

Buffer Device::predictable_numbers(Distribution distribution, std::uint64_t seed, std::size_t count) {
  std::mt19937_64 generator(seed);
  std::uniform_real_distribution<double> uniform;
  std::normal_distribution<double> normal;
  return upload(count * sizeof(double), [&](std::span<std::byte> bytes) {
    for (std::size_t i = 0; i < count; ++i) {
      const double number = distribution == Distribution::normal ? normal(generator) : uniform(generator);
      std::memcpy(&bytes[i * sizeof(double)], &number, sizeof(double));
    }
  });
}

std::vector<Buffer> Device::fill(std::span<const Fill> fills) {
  std::vector<Buffer> buffers;
  buffers.reserve(fills.size());
  for (const auto& [key, stream, words] : fills)
    buffers.push_back(words == 0 ? Buffer{} : key == nullptr ? zeros(words) : keystream(*key, stream, words));
  return buffers;
}

Buffer Device::multiply_field(const Buffer& left, std::size_t rows, const Buffer& right,
                              MatrixShape right_shape) {
  std::vector<Word> result(check_multiply_field(left, rows, right, right_shape));
  // Limbs so narrow that no sum of their products wraps around in the ring.
  constexpr int kLimbBits = 16;
  const auto limb = [&](const Buffer& matrix, int place) {
    std::vector<Word> words = download_words(matrix);
    for (Word& word : words) word = low_bits(word >> place, kLimbBits);
    return upload_words(words);
  };
  for (int j = 0; j < mersenne::kBits; j += kLimbBits) {
    const PackedMatrix packed = pack(limb(right, j), right_shape, 64);
    for (int i = 0; i < mersenne::kBits; i += kLimbBits) {
      const std::vector<Word> sums = download_words(multiply(limb(left, i), rows, packed, 64));
      const Word weight = Word{1} << ((i + j) % mersenne::kBits);
      for (std::size_t k = 0; k < sums.size(); ++k)
        result[k] = mersenne::add(result[k], mersenne::multiply(mersenne::reduce(sums[k]), weight));
    }
  }
  return upload_words(result);
}

Buffer Device::upload_words(std::span<const std::uint64_t> words) {
  // std::ranges::copy would go byte by byte.
  return upload(words.size_bytes(), [&](std::span<std::byte> bytes) {
    std::copy_n(std::as_bytes(words).data(), bytes.size(), bytes.data());
  });
}

std::vector<std::uint64_t> Device::download_words(const Buffer& buffer) {
  std::vector<std::uint64_t> words(buffer.size());
  const SharedBytes bytes = download(buffer, words.size() * sizeof(std::uint64_t));
  wait();
  std::copy_n(bytes.view().data(), bytes.size, std::as_writable_bytes(std::span(words)).data());
  return words;
}

void Device::check_pack(PackForm form, const Buffer& matrix, MatrixShape shape, int bits) {
  ensure(bits >= 1 && bits <= 64, "a ring cannot have ", bits, " bits");
  ensure(divide_up(element_count({shape.batch, shape.rows, shape.depth}), form.shorts ? 4 : 1) ==
                 matrix.size() &&
             (!form.shorts || bits == 64),
         "a matrix does not have the size of its shape");
  check_heads(shape.batch, form.heads);
}

std::size_t Device::check_multiply(const ProductForm& form, const Buffer& left, std::size_t rows,
                                   const PackedMatrix& right, int bits) {
  ensure(bits >= 1 && bits <= right.bits, "a product of ", bits, " bits was asked of a matrix of ",
         right.bits);
  ensure(element_count({right.shape.batch, rows, right.shape.depth}) == left.size(),
         "the matrices of a product do not have the same depth");
  check_heads(right.shape.batch, form.heads);
  ensure(form.addend.size() == 0 || form.addend.size() == right.shape.batch / form.heads * right.shape.rows,
         "an addend does not fit its product");
  return element_count({right.shape.batch, rows, right.shape.rows});
}

std::size_t Device::check_multiply_field(const Buffer& left, std::size_t rows, const Buffer& right,
                                         MatrixShape right_shape) {
  check_pack({}, right, right_shape, 64);
  return check_multiply({}, left, rows, {right, right_shape}, 64);
}

}  // namespace tercet
