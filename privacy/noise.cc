#include "privacy/noise.h"

#include <boost/multiprecision/cpp_bin_float.hpp>
#include <cstring>

#include "core/digest.h"
#include "core/error.h"
#include "sharing/launch.h"

namespace tercet::privacy {
namespace {

using Precise = boost::multiprecision::number<
    boost::multiprecision::cpp_bin_float<192, boost::multiprecision::digit_base_2>,
    boost::multiprecision::et_off>;

/// The table ends this many of its own sigmas out, beyond which lies less than 2^−125.
constexpr int kReach = 13;

}  // namespace

NoiseTable::NoiseTable(double sigma) : levels(1) {
  ensure(sigma >= kLeastSigma && sigma <= kMostSigma, "the sampler cannot have a sigma of ", sigma);
  // The sum's variance is a draw's times Σ 16^i. Take as many levels as leave a draw the least sigma.
  const Precise variance = Precise(sigma) * sigma;
  Precise factor = 1;
  for (; variance / (16 * factor + 1) >= kLeastSigma * kLeastSigma; ++levels) factor = 16 * factor + 1;
  const int entries = static_cast<int>(kReach * sigma / std::sqrt(factor.convert_to<double>())) + 1;

  // The mass at k is q^(k²), and each square is the last plus an odd number.
  const Precise q = exp(-factor / (2 * variance));
  std::vector<Precise> sums = {1};
  Precise mass = 1;
  for (Precise ratio = q; std::ssize(sums) <= entries; ratio *= q * q)
    sums.push_back(sums.back() + 2 * (mass *= ratio));
  for (int k = 0; k < entries; ++k) {
    const Precise bound = ldexp(sums[k] / sums.back(), 63) + 0x1p-65;
    const Precise high = floor(bound);
    bounds.insert(bounds.end(), {ldexp(bound - high, 64).convert_to<Word>(), high.convert_to<Word>()});
  }
}

NoiseSource::NoiseSource(Device& device, const Key& pair_key, double sigma)
    : device_(device), key_(derive_key("tercet noise key 1", pair_key)) {
  const NoiseTable table(sigma);
  bounds_ = device.upload_words(table.bounds);
  levels_ = table.levels;
}

NoiseReader NoiseSource::next() {
  NoiseReader reader = {
      {}, next_stream_++, bounds_.data(), static_cast<std::uint32_t>(bounds_.size() / 2), levels_};
  std::memcpy(reader.key.words, key_.expose_secret().data(), Key::kBytes);
  return reader;
}

Buffer NoiseSource::add_to(const TermReader& a, const TermReader& b, std::size_t count) {
  Buffer out = device_.allocate(count);
  launch(device_, NoisedSum{a, b, next(), out.data()}, count, bounds_.size() * levels_);
  return out;
}

Buffer NoiseSource::draw(std::size_t count) {
  const Buffer zeros = device_.zeros(count);
  return add_to({zeros.data()}, {zeros.data()}, count);
}

}  // namespace tercet::privacy
