#pragma once

#include <string>

namespace tercet {

/// The type of the kernel at this place in AllKernels, without namespaces.
std::string kernel_name(int place);

}  // namespace tercet
