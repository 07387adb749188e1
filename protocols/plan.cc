#include "protocols/plan.h"

#include "core/error.h"

namespace tercet {
namespace {

const Format& find(const std::map<std::string, Format>& formats, const std::string& name) {
  const auto found = formats.find(name);
  if (found == formats.end()) fail(ErrorKind::bad_input, "the number plan has no entry for ", name);
  return found->second;
}

}  // namespace

const Format& NumberPlan::weight(const std::string& name) const {
  return find(weights, name);
}

const Format& NumberPlan::tensor(const std::string& name) const {
  return find(tensors, name);
}

}  // namespace tercet
