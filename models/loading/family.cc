#include "models/loading/family.h"

#include <algorithm>

#include "core/text.h"
#include "models/families.h"

namespace tercet {
namespace {

const std::vector<ModelFamily>& families() {
  static const std::vector<ModelFamily> kFamilies = all_families();
  return kFamilies;
}

}  // namespace

const ModelFamily* find_family(std::string_view name) {
  const auto found = std::ranges::find(families(), name, &ModelFamily::name);
  return found == families().end() ? nullptr : &*found;
}

std::string family_names(bool in_gguf) {
  std::vector<std::string> names;
  for (const ModelFamily& family : families()) {
    if (!in_gguf || family.read_gguf != nullptr) names.push_back(family.name);
  }
  return comma_list(names);
}

}  // namespace tercet
