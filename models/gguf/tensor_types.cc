// Every product here is exact in a float, so the values do not depend on whether the compiler fuses it
// with the sum that follows.

#include "models/gguf/tensor_types.h"

#include <algorithm>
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

/// Entry `index` of 256 fields of 2 bits, in two runs.
int bit_pair(const std::uint8_t* runs, int index) {
  return field<2, 32>(runs + index / 128 * 32, index % 128);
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
    const int high = bit_pair(block + 128, i);
    values[i] = unit * load<std::int8_t>(block + 192 + i / 16) * ((low | high << 4) - 32);
  }
}

/// Q2_K: a nibble of scale and one of minimum for each 16 weights, 256 pairs of bits, and the two units.
void two_bit_block(const std::uint8_t* block, float* values) {
  for (int group = 0; group < 16; ++group) {
    const float scale = half_at(block + 80) * (block[group] & 15);
    const float minimum = half_at(block + 82) * (block[group] >> 4);
    for (int i = group * 16; i < group * 16 + 16; ++i) values[i] = scale * bit_pair(block + 16, i) - minimum;
  }
}

/// Q3_K: 256 third bits, 256 pairs of bits, the low and high bits of a scale for each 16 weights, and the
/// scales' unit.
void three_bit_block(const std::uint8_t* block, float* values) {
  for (int group = 0; group < 16; ++group) {
    const int level = field<4, 8>(block + 96, group) | field<2, 4>(block + 104, group) << 4;
    const float scale = half_at(block + 108) * (level - 32);
    for (int i = group * 16; i < group * 16 + 16; ++i)
      values[i] = scale * ((bit_pair(block + 32, i) | field<1, 32>(block, i) << 2) - 4);
  }
}

/// 32 nibbles, each of which chooses one of the format's uneven levels.
void uneven_levels(const std::uint8_t* nibbles, float scale, float* values) {
  static constexpr float levels[] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                     1,    13,   25,  38,  53,  69,  89,  113};
  for (int i = 0; i < 32; ++i) values[i] = scale * levels[field<4, 16>(nibbles, i)];
}

/// IQ4_NL: a scale and 32 such nibbles.
void uneven_block(const std::uint8_t* block, float* values) {
  uneven_levels(block + 2, half_at(block), values);
}

/// IQ4_XS: the scales' unit, the high and low bits of a scale for each 32 weights, and 256 such nibbles.
void grouped_uneven_block(const std::uint8_t* block, float* values) {
  for (int group = 0; group < 8; ++group) {
    const int level =
        field<4, 1>(block + 4 + group / 2, group % 2) | field<2, 1>(block + 2 + group / 4, group % 4) << 4;
    uneven_levels(block + 8 + group * 16, half_at(block) * (level - 32), values + group * 32);
  }
}

/// TQ1_0: runs of 32, 16 and 4 bytes, and a scale. A byte is a fraction, whose digits in base 3 are weights.
void ternary_digit_block(const std::uint8_t* block, float* values) {
  const float scale = half_at(block + 52);
  for (const auto& [bytes, digits] : {std::pair{32, 5}, {16, 5}, {4, 4}}) {
    for (int digit = 0, shift = 1; digit < digits; ++digit, shift *= 3) {
      for (int i = 0; i < bytes; ++i) *values++ = scale * ((block[i] * shift % 256 * 3 >> 8) - 1);
    }
    block += bytes;
  }
}

/// TQ2_0: 256 pairs of bits, and a scale.
void ternary_pair_block(const std::uint8_t* block, float* values) {
  const float scale = half_at(block + 64);
  for (int i = 0; i < 256; ++i) values[i] = scale * (bit_pair(block, i) - 1);
}

template <std::size_t block_values, std::size_t block_bytes, auto decode>
constexpr TensorType type(std::uint32_t id, const char* name) {
  return {id, name, block_values, block_bytes,
          [](const std::uint8_t* stored, std::size_t blocks, float* values) {
            for (std::size_t i = 0; i < blocks; ++i)
              decode(stored + i * block_bytes, values + i * block_values);
          }};
}

constexpr TensorType supported[] = {
    type<1, 4, single>(0, "F32"),
    type<1, 2, half>(1, "F16"),
    type<1, 2, bfloat>(30, "BF16"),
    type<32, 18, small_block<4, false>>(2, "Q4_0"),
    type<32, 20, small_block<4, true>>(3, "Q4_1"),
    type<32, 22, small_block<5, false>>(6, "Q5_0"),
    type<32, 24, small_block<5, true>>(7, "Q5_1"),
    type<32, 34, byte_block>(8, "Q8_0"),
    type<256, 84, two_bit_block>(10, "Q2_K"),
    type<256, 110, three_bit_block>(11, "Q3_K"),
    type<256, 144, grouped_block<4>>(12, "Q4_K"),
    type<256, 176, grouped_block<5>>(13, "Q5_K"),
    type<256, 210, six_bit_block>(14, "Q6_K"),
    type<32, 18, uneven_block>(20, "IQ4_NL"),
    type<256, 136, grouped_uneven_block>(23, "IQ4_XS"),
    type<256, 54, ternary_digit_block>(34, "TQ1_0"),
    type<256, 66, ternary_pair_block>(35, "TQ2_0"),
};

struct OtherType {
  std::uint32_t id;
  const char* name;
  const char* nearest;  ///< A quantisation of about its size that Tercet reads.
};

constexpr OtherType others[] = {
    {9, "Q8_1", "Q8_0"},       {15, "Q8_K", "Q8_0"},  {16, "IQ2_XXS", "Q2_K"}, {17, "IQ2_XS", "Q2_K"},
    {18, "IQ3_XXS", "Q3_K_M"}, {19, "IQ1_S", "Q2_K"}, {21, "IQ3_S", "Q3_K_M"}, {22, "IQ2_S", "Q2_K"},
    {24, "I8", "Q8_0"},        {25, "I16", "F16"},    {26, "I32", "F16"},      {27, "I64", "F16"},
    {28, "F64", "F16"},        {29, "IQ1_M", "Q2_K"}, {39, "MXFP4", "Q4_K_M"}, {40, "NVFP4", "Q4_K_M"},
    {41, "Q1_0", "Q2_K"},
};

}  // namespace

const TensorType* find_tensor_type(std::uint32_t id) {
  for (const TensorType& type : supported) {
    if (type.id == id) return &type;
  }
  return nullptr;
}

std::string why_unsupported(std::uint32_t id) {
  const auto* other = std::ranges::find(others, id, &OtherType::id);
  const bool known = other != std::end(others);
  return concat(known ? concat("the type ", other->name, " (", id, ")") : concat("the unknown type ", id),
                ", which is not supported (supported: ", comma_list(supported, &TensorType::name),
                "). Use another of the model's quantisations, such as ", known ? other->nearest : "Q4_K_M",
                ".");
}

}  // namespace tercet::gguf
