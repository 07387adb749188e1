#include <gmock/gmock.h>

#include <random>

#include "fuzz/mutate.h"

namespace tercet::fuzz {
namespace {

struct Named {
  const char* name;
  const Target* target;
};

void PrintTo(const Named& named, std::ostream* stream) {
  *stream << named.name;
}

class FuzzTarget : public testing::TestWithParam<Named> {
 protected:
  const Target& target = *GetParam().target;
  const std::vector<Input> seeds = target.seeds();
};

TEST_P(FuzzTarget, AcceptsItsSeeds) {
  ASSERT_FALSE(seeds.empty());
  for (std::size_t index = 0; index < seeds.size(); ++index) {
    EXPECT_TRUE(split(join(seeds[index])) == seeds[index]) << "seed " << index;
    EXPECT_NO_THROW(target.run(seeds[index])) << "seed " << index;
  }
}

TEST_P(FuzzTarget, RefusesDamagedSeedsWithAnError) {
  std::mt19937 random(7);
  const auto cut = [&](std::string& bytes) { bytes.resize(random() % (bytes.size() + 1)); };
  int refused = 0;
  for (std::size_t trial = 0; trial < 100; ++trial) {
    Input input = seeds[trial % seeds.size()];
    mutate(input, random(), cut);
    EXPECT_NO_THROW(refused += accepts(target, input) ? 0 : 1) << join(input);
  }
  EXPECT_GT(refused, 10);
}

INSTANTIATE_TEST_SUITE_P(All, FuzzTarget,
                         testing::Values(Named{"safetensors", &safetensors}, Named{"gguf", &gguf},
                                         Named{"tokenizer", &tokenizer}, Named{"chat", &chat},
                                         Named{"user_files", &user_files}, Named{"wire", &wire},
                                         Named{"share_file", &share_file}, Named{"recovery", &recovery},
                                         Named{"graph", &graph}));

}  // namespace
}  // namespace tercet::fuzz
