#include "protocols/public_matrix.h"

#include <algorithm>
#include <cstring>

#include "core/error.h"
#include "core/mersenne.h"
#include "sharing/launch.h"
#include "sharing/layout.h"

namespace tercet {

void check_public(const TensorShare& tensor, WeightUse use, std::string_view digest) {
  if (digest_of_public(*tensor.clear) != digest)
    fail(ErrorKind::bad_input, "public weight ", tensor.name,
         " does not have the digest that the model's card gives it");
  if (use == WeightUse::plain) return;
  const std::span<const std::byte> shorts = std::as_bytes(std::span(*tensor.clear).subspan(tensor.rows));
  std::int16_t largest = 0;
  for (std::size_t i = 0; i < shorts.size() / sizeof largest; ++i) {
    std::int16_t number = 0;
    std::memcpy(&number, &shorts[i * sizeof number], sizeof number);
    largest = std::max(largest, number);
  }
  if (largest > kLargestShort)
    fail(ErrorKind::bad_input, "public weight ", tensor.name, " has a number that is too large");
}

PublicMatrix::PublicMatrix(Device& device, const TensorShare& tensor, WeightUse use)
    : is_table(use == WeightUse::table) {
  const std::span<const Word> words = *tensor.clear;
  ensure(words.size() == public_words(tensor.rows, tensor.columns, use), tensor.name, " has the wrong size");
  const std::span<const Word> factors = words.first(tensor.rows);
  const std::span<const Word> numbers = words.subspan(tensor.rows);
  const MatrixShape shape =
      is_table ? MatrixShape{1, tensor.columns, tensor.rows} : MatrixShape{1, tensor.rows, tensor.columns};
  shorts = device.pack_as({.transposed = is_table, .shorts = true}, device.upload_words(numbers), shape, 64);
  if (std::ranges::any_of(factors, [](Word factor) { return factor != 1; }))
    scales = device.upload_words(factors);
}

Buffer PublicMatrix::multiply(Device& device, const Buffer& left, int bits) const {
  const auto scaled = [&](const Buffer& x) {
    if (scales.size() == 0) return x;
    Buffer out = device.allocate(x.size());
    launch(device, Product{x.data(), scales.data(), each_row(scales.size()), out.data()}, out.size());
    return out;
  };
  const Buffer sums =
      device.multiply(is_table ? scaled(left) : left, left.size() / shorts.shape.depth, shorts, bits);
  return is_table ? sums : scaled(sums);
}

ReplicatedShare share_of_public(std::span<const Word> numbers, int party, Modulus modulus) {
  const Component zeros = {.words = std::vector<Word>(numbers.size())};
  Component whole = {.words = {numbers.begin(), numbers.end()}};
  if (modulus == Modulus::mersenne) {
    for (Word& word : whole.words) word = mersenne::from_signed(static_cast<std::int64_t>(word));
  }
  return {party == 0 ? whole : zeros, party == 2 ? whole : zeros};
}

}  // namespace tercet
