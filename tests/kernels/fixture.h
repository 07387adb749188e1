#pragma once

#include <gmock/gmock.h>

#include <cmath>
#include <cstring>
#include <random>

#include "core/error.h"
#include "core/float_device.h"
#include "tercet/kernels.h"

namespace tercet::test {

using Floats = std::vector<float>;
using Doubles = std::vector<double>;

/// A tensor on the GPU. It passes for a pointer.
template <class Number>
class OnGpu {
 public:
  /// It starts `offset` numbers into its block.
  OnGpu(FloatDevice& gpu, const std::vector<Number>& numbers, int offset)
      : gpu_(gpu),
        count_(numbers.size()),
        offset_(offset),
        block_(gpu.allocate((count_ + offset) * sizeof(Number))) {
    gpu.upload(*this, numbers.data(), count_ * sizeof(Number));
  }

  operator Number*() const { return static_cast<Number*>(block_.get()) + offset_; }

  [[nodiscard]] std::vector<Number> read() const {
    std::vector<Number> numbers(count_);
    gpu_.download(numbers.data(), *this, count_ * sizeof(Number));
    return numbers;
  }

 private:
  FloatDevice& gpu_;
  std::size_t count_;
  int offset_;
  std::shared_ptr<void> block_;
};

class Kernels : public testing::Test {
 protected:
  void SetUp() override {
    gpu = open_float_device(std::getenv("TERCET_REQUIRE_GPU") != nullptr ? DeviceChoice::cuda
                                                                         : DeviceChoice::automatic);
    if (!gpu) GTEST_SKIP() << "there is no GPU";
  }

  Floats draw(std::size_t count, float deviation = 1) {
    Floats numbers(count);
    std::normal_distribution<float> normal(0, deviation);
    for (float& number : numbers) number = normal(random);
    return numbers;
  }

  template <class Number>
  OnGpu<Number> put(const std::vector<Number>& numbers, int offset = 0) {
    return {*gpu, numbers, offset};
  }

  /// What `call` leaves in a tensor that held `before`. It runs twice, and must give the same bits.
  template <class Number, class Call>
  std::vector<Number> result(const std::vector<Number>& before, const Call& call, int offset = 0) {
    const auto once = [&] {
      const OnGpu<Number> tensor = put(before, offset);
      EXPECT_EQ(call(static_cast<Number*>(tensor)), TERCET_KERNELS_OK) << tercet_kernels_last_error();
      return tensor.read();
    };
    std::vector<Number> first = once();
    EXPECT_EQ(std::memcmp(first.data(), once().data(), first.size() * sizeof(Number)), 0)
        << "two runs differ";
    return first;
  }

  std::unique_ptr<FloatDevice> gpu;
  std::mt19937 random;
};

/// Infinite if the sizes differ, or if anything is NaN.
template <class A, class B>
double worst_error(const std::vector<A>& got, const std::vector<B>& wanted) {
  double worst = got.size() == wanted.size() ? 0 : HUGE_VAL;
  for (std::size_t i = 0; i < got.size() && worst < HUGE_VAL; ++i) {
    const double error = std::abs(static_cast<double>(got[i]) - wanted[i]);
    worst = std::isnan(error) ? HUGE_VAL : std::max(worst, error);
  }
  return worst;
}

}  // namespace tercet::test
