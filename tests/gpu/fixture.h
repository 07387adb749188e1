#pragma once

#include <gtest/gtest.h>

#include "core/cpu_device.h"
#include "core/error.h"

namespace tercet::test {

class Gpu : public testing::Test {
 protected:
  void SetUp() override {
    try {
      gpu = open_device(DeviceChoice::cuda);
    } catch (const Error& error) {
      ASSERT_EQ(std::getenv("TERCET_REQUIRE_GPU"), nullptr) << error.what();
      EXPECT_EQ(open_device(DeviceChoice::automatic)->name(), "cpu");
      GTEST_SKIP() << error.what();
    }
  }

  /// Fails unless `compute` gives the same words on both devices.
  void expect_same(const std::function<Buffer(Device&)>& compute) {
    EXPECT_TRUE(gpu->download_words(compute(*gpu)) == cpu->download_words(compute(*cpu)));
  }

  std::unique_ptr<Device> gpu;
  std::unique_ptr<Device> cpu = make_cpu_device();
  Key key = Key::random();
};

}  // namespace tercet::test
