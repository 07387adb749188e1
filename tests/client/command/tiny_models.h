#pragma once

#include "tests/client/command_test.h"

namespace tercet::test {

inline std::string tiny(const std::string& name = "bert-classifier") {
  return source_folder() / "tests/data/tiny" / name;
}

class TinyModelTest : public CommandTest {
 protected:
  /// Compares `classify` and `embed` with what transformers gives for the tiny checkpoint `name`.
  /// `model` has the flags that say where it runs and what it is called there.
  void expect_reference_outputs(const std::string& name, const Words& model, double tolerance) {
    const json records = read_json(tiny(name) + "/expected.json").at("records");
    const json& pair = records.back();
    Words texts;
    for (const json& record : records) {
      if (!record.contains("pair")) texts.push_back(record.at("text"));
    }

    std::vector<json> classified = results(Words{"classify"} + model + texts);
    classified.push_back(
        results(Words{"classify", pair.at("text"), "--pair", pair.at("pair")} + model).at(0));
    const std::vector<json> embedded = results(Words{"embed"} + model + texts);
    ASSERT_EQ(classified.size(), records.size());
    ASSERT_EQ(embedded.size(), texts.size());
    for (const auto& [field, found] : {std::pair{"logits", classified}, std::pair{"embedding", embedded}}) {
      for (std::size_t index = 0; index < found.size(); ++index) {
        EXPECT_THAT(numbers(found[index].at(field)),
                    testing::Pointwise(testing::DoubleNear(tolerance), numbers(records[index].at(field))))
            << name << ", record " << index;
      }
    }
  }

  /// A copy that a test may change.
  std::string copy_of(const std::string& name) {
    std::filesystem::copy(tiny(name), folder.path() / name);
    return folder.path() / name;
  }
};

}  // namespace tercet::test
