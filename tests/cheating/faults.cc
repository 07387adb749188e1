#include "tests/cheating/faults.h"

#include <array>
#include <cstring>

namespace tercet::test::cheating {

using exact::IntegerDomain;

std::string_view kind_name(Kind kind) {
  constexpr std::array kNames = {"handshake",       "agreement",
                                 "product",         "matrix product",
                                 "gates",           "bit products",
                                 "commitment",      "seed",
                                 "integer buckets", "integer fold",
                                 "integer mask",    "integer opening",
                                 "bit buckets",     "bit fold",
                                 "bit mask",        "bit opening",
                                 "input",           "record",
                                 "weights",         "noise",
                                 "result",          "integer mask factors",
                                 "bit mask factors"};
  return kNames.at(static_cast<std::size_t>(kind));
}

Wide Fields::get(std::size_t field) const {
  Wide value;
  const std::size_t first = field * form.stride;
  if (form.bits % 64 == 0) {
    std::memcpy(value.limbs, &bytes[first / 8], form.bits / 8);
    return value;
  }
  for (int place = 0; place < form.bits; ++place)
    value.limbs[0] |= (std::to_integer<Word>(bytes[(first + place) / 8] >> (first + place) % 8) & 1) << place;
  return value;
}

void Fields::set(std::size_t field, const Wide& value) const {
  const std::size_t first = field * form.stride;
  if (form.bits % 64 == 0) {
    std::memcpy(&bytes[first / 8], value.limbs, form.bits / 8);
    return;
  }
  const Word flips = get(field).limbs[0] ^ value.limbs[0];
  for (int place = 0; place < form.bits; ++place)
    bytes[(first + place) / 8] ^= static_cast<std::byte>((flips >> place) & 1) << (first + place) % 8;
}

void Fields::add(std::size_t field, const Wide& value, int sign) const {
  const Wide old = get(field);
  if (!form.carries) return set(field, {{old.limbs[0] ^ value.limbs[0]}});
  set(field, sign > 0 ? IntegerDomain::add(old, value) : IntegerDomain::subtract(old, value));
}

std::vector<Wide> Item::values() const {
  std::vector<std::byte> copy = bytes;
  std::vector<Wide> all(form.count);
  for (std::size_t field = 0; field < all.size(); ++field) all[field] = Fields{form, copy}.get(field);
  return all;
}

Change Pattern::at(const Form& form, std::size_t corner) const {
  const Error& last = errors.back();
  const std::size_t rows = form.count / form.row;
  if (last.down >= rows || last.across >= form.row || last.place >= form.bits) return {};
  const std::size_t columns = form.row - last.across;
  const std::size_t first = corner / columns % (rows - last.down) * form.row + corner % columns;
  return [this, first](const Fields& fields) {
    for (const auto& [down, across, place, sign] : errors) {
      const int bit = place == kTop ? fields.form.bits - 1 : place;
      Wide error;
      error.limbs[bit / 64] = Word{1} << bit % 64;
      fields.add(first + down * fields.form.row + across, error, sign);
    }
  };
}

const std::vector<Pattern>& patterns() {
  constexpr int kTop = Pattern::kTop;
  static const std::vector<Pattern> kPatterns = {
      {"low bit", {{0, 0, 0, 1}}},
      {"top bit", {{0, 0, kTop, 1}}},
      {"cancelling in a row", {{0, 0, 0, 1}, {0, 1, 0, -1}}},
      {"cancelling in a column", {{0, 0, 0, 1}, {1, 0, 0, -1}}},
      {"cancelling on a diagonal", {{0, 0, 0, 1}, {1, 1, 0, -1}}},
      {"cancelling in rows and columns", {{0, 0, 0, 1}, {0, 1, 0, -1}, {1, 0, 0, -1}, {1, 1, 0, 1}}},
      {"top bits of a square", {{0, 0, kTop, 1}, {0, 1, kTop, 1}, {1, 0, kTop, 1}, {1, 1, kTop, 1}}},
      {"two lanes of a byte", {{0, 0, 0, 1}, {0, 0, 1, -1}}},
      {"one lane of two bytes", {{0, 0, 0, 1}, {0, 0, 8, -1}}}};
  return kPatterns;
}

Change replacing_by(std::vector<Wide> values) {
  return [values = std::move(values)](const Fields& fields) {
    for (std::size_t field = 0; field < values.size(); ++field) fields.set(field, values[field]);
  };
}

Change adding(std::vector<Wide> values, int sign) {
  return [values = std::move(values), sign](const Fields& fields) {
    for (std::size_t field = 0; field < values.size(); ++field) fields.add(field, values[field], sign);
  };
}

}  // namespace tercet::test::cheating
