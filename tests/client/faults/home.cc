// The SDK runs in this process, and must keep its notes out of the user's own home.

#include <gtest/gtest.h>

#include <cstdlib>
#include <optional>

#include "tests/support/paths.h"

namespace tercet::test {
namespace {

class OwnHome : public testing::Environment {
 public:
  void SetUp() override { setenv("TERCET_HOME", folder_.emplace().path().c_str(), 1); }
  void TearDown() override { folder_.reset(); }

 private:
  std::optional<TemporaryFolder> folder_;
};

const testing::Environment* const kOwnHome = testing::AddGlobalTestEnvironment(new OwnHome);

}  // namespace
}  // namespace tercet::test
