#include "party/monitor/nvml.h"

#include <dlfcn.h>

namespace tercet {
namespace {

/// The three calls that are needed, loaded at run time so that no build needs NVML. Each returns 0 for
/// success.
struct Nvml {
  struct Percentages {
    unsigned gpu = 0;
    unsigned memory = 0;
  };

  template <class Function>
  [[nodiscard]] Function* find(const char* name) const {
    return library == nullptr ? nullptr : reinterpret_cast<Function*>(dlsym(library, name));
  }

  void* library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
  int (*start)() = find<int()>("nvmlInit_v2");
  int (*open)(const char*, void**) = find<int(const char*, void**)>("nvmlDeviceGetHandleByPciBusId_v2");
  int (*read)(void*, Percentages*) = find<int(void*, Percentages*)>("nvmlDeviceGetUtilizationRates");
  bool usable = start != nullptr && open != nullptr && read != nullptr && start() == 0;
};

}  // namespace

std::optional<double> gpu_utilization(const std::string& bus_id) {
  static const Nvml nvml;
  void* gpu = nullptr;
  Nvml::Percentages busy;
  if (!nvml.usable || nvml.open(bus_id.c_str(), &gpu) != 0 || nvml.read(gpu, &busy) != 0) return std::nullopt;
  return busy.gpu / 100.0;
}

}  // namespace tercet
