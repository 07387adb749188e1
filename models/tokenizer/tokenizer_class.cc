#include "models/tokenizer/tokenizer_class.h"

#include <map>

#include "models/checked_json.h"
#include "models/loading/family.h"

namespace tercet {
namespace {

using Family = TokenizerClass::Family;

/// Those that do no more than their tokenizer.json and settings say.
const std::map<std::string, std::pair<Family, bool>>& known_classes() {
  static const std::map<std::string, std::pair<Family, bool>> classes = {
      {"", {Family::other, true}},
      {"PreTrainedTokenizer", {Family::other, true}},
      {"TokenizersBackend", {Family::other, false}},
      {"BertTokenizer", {Family::bert, true}},
      {"ConvBertTokenizer", {Family::bert, true}},
      {"ElectraTokenizer", {Family::bert, true}},
      {"MobileBertTokenizer", {Family::bert, true}},
      {"SqueezeBertTokenizer", {Family::bert, true}},
      {"DistilBertTokenizer", {Family::bert, false}},
      {"MPNetTokenizer", {Family::bert, false}},
      {"BartTokenizer", {Family::byte_level, false}},
      {"CodeGenTokenizer", {Family::byte_level, false}},
      {"GPT2Tokenizer", {Family::byte_level, false}},
      {"GPTNeoXTokenizer", {Family::byte_level, false}},
      {"LongformerTokenizer", {Family::byte_level, false}},
      {"Qwen2Tokenizer", {Family::byte_level, false}},
      {"RobertaTokenizer", {Family::byte_level, false}},
      {"CodeLlamaTokenizer", {Family::llama, false}},
      {"GemmaTokenizer", {Family::llama, false}},
      {"LlamaTokenizer", {Family::llama, false}},
      {"BloomTokenizer", {Family::other, false}},
      {"XLMRobertaTokenizer", {Family::other, false}}};
  return classes;
}

}  // namespace

std::string tokenizer_class(const nlohmann::json& settings) {
  std::string name = member_or(settings, "tokenizer_class", std::string());
  if (name.ends_with("Fast")) name.resize(name.size() - 4);
  return name;
}

bool is_generic(const std::string& name) {
  return name == "PreTrainedTokenizer" || name == "TokenizersBackend";
}

TokenizerClass find_tokenizer_class(const nlohmann::json& tokenizer_config,
                                    const nlohmann::json& model_config) {
  const std::string name = reading_json("the tokenizer_class", [&] {
    for (const nlohmann::json* settings : {&tokenizer_config, &model_config}) {
      if (std::string named = tokenizer_class(*settings); !named.empty()) return named;
    }
    const ModelFamily* family = find_family(member_or(model_config, "model_type", std::string()));
    return family != nullptr ? family->tokenizer_class : std::string();
  });
  const auto found = known_classes().find(name);
  if (found == known_classes().end()) {
    fail(ErrorKind::bad_input, "the tokenizer class \"", name,
         "\" is not supported. If a tokenizer.json says all that it does, set tokenizer_class to "
         "TokenizersBackend in tokenizer_config.json.");
  }
  return {name, found->second.first, found->second.second};
}

}  // namespace tercet
