// Every product here is exact in a float, so the values do not depend on whether the compiler fuses it
// with the sum that follows.

#include "models/gguf/tensor_types.h"

#include <cstring>
#include <utility>

#include "core/error.h"
#include "core/text.h"
#include "models/checkpoint/stored_floats.h"

namespace tercet::gguf {
namespace {

template <class Stored>
Stored load(const std::uint8_t* bytes) {
  Stored value{};
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

float half_at(const std::uint8_t* bytes) {
  return from_half(load<std::uint16_t>(bytes));
}

/// Field `index` of a run of `bytes` bytes, where each byte holds fields of `bits` bits. The lowest bits of
/// all the bytes come first, then the next lowest.
template <int bits, int bytes>
int field(const std::uint8_t* run, int index) {
  return run[index % bytes] >> (index / bytes * bits) & ((1 << bits) - 1);
}

void single(const std::uint8_t* block, float* values) {
  *values = load<float>(block);
}

void half(const std::uint8_t* block, float* values) {
  *values = half_at(block);
}

void bfloat(const std::uint8_t* block, float* values) {
  *values = from_bfloat(load<std::uint16_t>(block));
}

/// Q4_0, Q4_1, Q5_0 and Q5_1: a scale, perhaps a minimum, perhaps 32 fifth bits, and 32 nibbles.
template <int bits, bool has_minimum>
void small_block(const std::uint8_t* block, float* values) {
  const float scale = half_at(block);
  const float minimum = has_minimum ? half_at(block + 2) : 0;
  const std::uint8_t* rest = block + (has_minimum ? 4 : 2);
  const std::uint32_t fifth_bits = bits == 5 ? load<std::uint32_t>(rest) : 0;
  const std::uint8_t* nibbles = rest + (bits == 5 ? 4 : 0);
  for (int i = 0; i < 32; ++i) {
    const int level = field<4, 16>(nibbles, i) | static_cast<int>(fifth_bits >> i & 1) << 4;
    values[i] = has_minimum ? scale * level + minimum : scale * (level - (1 << (bits - 1)));
  }
}

/// Q8_0: a scale and 32 signed bytes.
void byte_block(const std::uint8_t* block, float* values) {
  const float scale = half_at(block);
  for (int i = 0; i < 32; ++i) values[i] = scale * load<std::int8_t>(block + 2 + i);
}

/// One of eight 6-bit numbers. The first four are the low bits of `bytes`; the others take their top two bits
/// from there, and the rest from `nibble`.
int six_bits(const std::uint8_t* bytes, int index, int nibble) {
  return index < 4 ? bytes[index] & 63 : bytes[index - 4] >> 6 << 4 | nibble;
}

/// Q4_K and Q5_K: the units of scales and of minima, 12 bytes with a scale and a minimum for each group of 32
/// weights, perhaps 256 fifth bits, and 256 nibbles.
template <int bits>
void grouped_block(const std::uint8_t* block, float* values) {
  const std::uint8_t* fifth_bits = block + 16;
  const std::uint8_t* nibbles = block + (bits == 5 ? 48 : 16);
  for (int group = 0; group < 8; ++group) {
    const int shared = block[12 + group % 4];
    const float scale = half_at(block) * six_bits(block + 4, group, shared & 15);
    const float minimum = half_at(block + 2) * six_bits(block + 8, group, shared >> 4);
    for (int i = group * 32; i < group * 32 + 32; ++i) {
      const int high = bits == 5 ? field<1, 32>(fifth_bits, i) : 0;
      values[i] = scale * (field<4, 32>(nibbles + i / 64 * 32, i % 64) | high << 4) - minimum;
    }
  }
}

/// Q6_K: 256 nibbles, 256 pairs of high bits, a signed scale for each 16 weights, and the scales' unit.
void six_bit_block(const std::uint8_t* block, float* values) {
  const float unit = half_at(block + 208);
  for (int i = 0; i < 256; ++i) {
    const int low = field<4, 64>(block + i / 128 * 64, i % 128);
    const int high = field<2, 32>(block + 128 + i / 128 * 32, i % 128);
    values[i] = unit * load<std::int8_t>(block + 192 + i / 16) * ((low | high << 4) - 32);
  }
}

constexpr TensorType supported[] = {
    {0, "F32", 1, 4, single},
    {1, "F16", 1, 2, half},
    {30, "BF16", 1, 2, bfloat},
    {2, "Q4_0", 32, 18, small_block<4, false>},
    {3, "Q4_1", 32, 20, small_block<4, true>},
    {6, "Q5_0", 32, 22, small_block<5, false>},
    {7, "Q5_1", 32, 24, small_block<5, true>},
    {8, "Q8_0", 32, 34, byte_block},
    {12, "Q4_K", 256, 144, grouped_block<4>},
    {13, "Q5_K", 256, 176, grouped_block<5>},
    {14, "Q6_K", 256, 210, six_bit_block},
};

constexpr std::pair<std::uint32_t, const char*> others[] = {
    {9, "Q8_1"},     {10, "Q2_K"},  {11, "Q3_K"},   {15, "Q8_K"},  {16, "IQ2_XXS"}, {17, "IQ2_XS"},
    {18, "IQ3_XXS"}, {19, "IQ1_S"}, {20, "IQ4_NL"}, {21, "IQ3_S"}, {22, "IQ2_S"},   {23, "IQ4_XS"},
    {24, "I8"},      {25, "I16"},   {26, "I32"},    {27, "I64"},   {28, "F64"},     {29, "IQ1_M"},
    {34, "TQ1_0"},   {35, "TQ2_0"}, {39, "MXFP4"},  {40, "NVFP4"}, {41, "Q1_0"},
};

}  // namespace

const TensorType* find_tensor_type(std::uint32_t id) {
  for (const TensorType& type : supported) {
    if (type.id == id) return &type;
  }
  return nullptr;
}

std::string describe_tensor_type(std::uint32_t id) {
  for (const auto& [known, name] : others) {
    if (known == id) return concat("the type ", name, " (", id, ")");
  }
  return concat("the unknown type ", id);
}

std::string supported_tensor_types() {
  return comma_list(supported, &TensorType::name);
}

}  // namespace tercet::gguf
