#include <numeric>

#include "core/cpu_device.h"
#include "core/cpu_field_gemm.h"
#include "gpu/field_steps.h"
#include "tests/support/errors.h"
#include "tests/support/field_products.h"

namespace tercet::test {
namespace {

class FieldGemm : public testing::Test {
 protected:
  void expect_exact(const std::function<void(const FieldProduct&)>& multiply) {
    expect_field_products(*cpu,
                          [&](const Buffer& left, std::size_t rows, const Buffer& right, MatrixShape shape) {
                            Buffer result = cpu->keystream(Key::random(), 0, shape.batch * rows * shape.rows);
                            multiply({left.data(), rows, right.data(), shape, result.data()});
                            return result;
                          });
  }

  std::unique_ptr<Device> cpu = make_cpu_device();
};

/// Does on the host what a GPU and cuBLAS are asked to.
struct HostRunner {
  template <class Step>
  void operator()(const Step& step, std::size_t count) const {
    for (std::size_t i = 0; i < count; ++i) step(i);
  }

  void operator()(const gpu::field::DigitGemm& gemm) const {
    ASSERT_EQ((gemm.rows | gemm.columns | gemm.depth) % 16, 0);
    ASSERT_LT(gemm.depth * 128 * 128, std::size_t{1} << 31) << "a sum could overflow";
    for (std::size_t i = 0; i < gemm.batch * gemm.rows * gemm.columns; ++i) {
      const std::size_t row = i / gemm.columns;
      const std::int8_t* left = gemm.left + row * gemm.depth;
      const std::int8_t* right =
          gemm.right + (row / gemm.rows * gemm.columns + i % gemm.columns) * gemm.depth;
      gemm.sums[i] = std::inner_product(left, left + gemm.depth, right, 0);
    }
  }
};

TEST_F(FieldGemm, OnTheCpuWithAndWithoutItsBestInstructions) {
  expect_field_products(*cpu, std::bind_front(&Device::multiply_field, cpu.get()));
  ThreadPool threads;
  expect_exact([&](const FieldProduct& product) {
    multiply_field_on_cpu(threads, product, InstructionSet::baseline);
  });
}

TEST_F(FieldGemm, ByDefaultFromProductsInTheRing) {
  const FieldMultiply by_default = [&](const auto&... operands) {
    return cpu->Device::multiply_field(operands...);
  };
  for (const FieldSizes sizes : {FieldSizes{1, 1, 1, 1}, {3, 19, 7, 111}, {1, 1, 2, 16'369}})
    expect_field_product(*cpu, by_default, sizes);
}

TEST_F(FieldGemm, ByTheStepsOfAGpu) {
  expect_exact(
      [&](const FieldProduct& product) { gpu::field::multiply_by_lanes(*cpu, HostRunner{}, product); });
  expect_exact(
      [&](const FieldProduct& product) { gpu::field::multiply_by_digits(*cpu, HostRunner{}, product); });
}

TEST_F(FieldGemm, RefusesShapesThatDisagree) {
  const Buffer six = cpu->zeros(6);
  const auto multiply = [&](std::size_t rows, MatrixShape shape) {
    return [=, this] { cpu->multiply_field(six, rows, six, shape); };
  };
  EXPECT_THAT(multiply(2, {1, 3, 3}), fails_with(ErrorKind::internal, "size of its shape"));
  EXPECT_THAT(multiply(3, {1, 2, 3}), fails_with(ErrorKind::internal, "same depth"));
}

}  // namespace
}  // namespace tercet::test
