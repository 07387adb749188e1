#include "sharing/kernel_names.h"

#include <algorithm>
#include <boost/core/demangle.hpp>
#include <cctype>
#include <typeinfo>
#include <vector>

#include "sharing/kernels.h"

namespace tercet {
namespace {

std::string plain_name(const std::type_info& type) {
  std::string name;
  for (const char letter : boost::core::demangle(type.name())) {
    if (letter != ':') name += letter;
    while (letter == ':' && !name.empty() && std::isalnum(name.back()) != 0) name.pop_back();
  }
  return name;
}

template <class... Kernels>
std::vector<std::string> names_of(KernelList<Kernels...> /*list*/) {
  const std::vector<const std::type_info*> types = {&typeid(Kernels)...};
  std::vector<std::string> names(types.size());
  std::ranges::transform(types, names.begin(), [](const std::type_info* type) { return plain_name(*type); });
  return names;
}

}  // namespace

std::string kernel_name(int place) {
  static const std::vector<std::string> kNames = names_of(AllKernels{});
  return kNames.at(place);
}

}  // namespace tercet
