#include <dlfcn.h>

#include "core/cpu_device.h"
#include "core/cuda_module.h"
#include "core/error.h"
#include "core/float_device.h"
#include "core/gpu_card.h"
#include "core/installation.h"

namespace tercet {
namespace {

/// Calls the entry point `name` of the CUDA module.
template <class Opened, class... Arguments>
std::unique_ptr<Opened> open_in_module(const char* name, Arguments... arguments) {
  constexpr const char* kModule = "libtercet_cuda.so";
  // The driver is tried first, as the module pulls in cuBLAS, which is slow to load.
  if (dlopen("libcuda.so.1", RTLD_LAZY) == nullptr)
    fail(ErrorKind::bad_input, "no NVIDIA driver is installed");
  // It is never closed, since its buffers' deleters may outlive the device.
  void* module = dlopen(find_installed("lib", kModule).value_or(kModule).c_str(), RTLD_NOW);
  void* entry = module != nullptr ? dlsym(module, name) : nullptr;
  if (entry == nullptr) {
    fail(ErrorKind::bad_input,
         "the CUDA module, which is built only where nvcc is found, did not load: ", dlerror());
  }
  return std::unique_ptr<Opened>(
      reinterpret_cast<Opened* (*)(const char*, Arguments...)>(entry)(TERCET_VERSION, arguments...));
}

std::unique_ptr<Device> open_gpu(int number) {
  return open_in_module<Device>("tercet_open_gpu", number);
}

/// What `open` gives, or null if the choice falls on the CPU.
template <class Open>
auto open_if_chosen(DeviceChoice choice, const Open& open) -> decltype(open()) {
  if (choice == DeviceChoice::cpu) return nullptr;
  try {
    return open();
  } catch (const Error& error) {
    if (choice == DeviceChoice::automatic) return nullptr;
    fail(ErrorKind::bad_input, "cannot use a GPU: ", error.what(), ". Choose the device cpu or auto.");
  }
}

}  // namespace

DeviceChoice parse_device_choice(std::string_view name) {
  if (name == "auto") return DeviceChoice::automatic;
  if (name == "cpu") return DeviceChoice::cpu;
  if (name == "cuda") return DeviceChoice::cuda;
  fail(ErrorKind::bad_input, "unknown device \"", name, "\". Choose auto, cpu or cuda.");
}

std::unique_ptr<Device> open_device(DeviceChoice choice) {
  std::unique_ptr<Device> gpu = open_if_chosen(choice, [] { return open_gpu(0); });
  return gpu ? std::move(gpu) : make_cpu_device();
}

std::unique_ptr<FloatDevice> open_float_device(DeviceChoice choice) {
  return open_if_chosen(choice, [] { return open_in_module<FloatDevice>("tercet_open_float_gpu"); });
}

std::string why_no_gpu() try {
  open_gpu(0);
  return "the GPU could not be opened a moment ago";
} catch (const Error& error) {
  return error.what();
}

Devices open_devices(DeviceChoice choice, std::span<const int> gpus) {
  Devices devices;
  if (choice == DeviceChoice::cpu || gpus.empty()) {
    devices.push_back(open_device(choice));
    return devices;
  }
  for (const int number : gpus) {
    try {
      devices.push_back(open_gpu(number));
    } catch (const Error& error) {
      fail(ErrorKind::bad_input, "cannot use GPU ", number, ": ", error.what(),
           ". Take it out of gpus, or choose the device cpu.");
    }
  }
  return devices;
}

std::unique_ptr<CudaBaseline> open_cuda_baseline() {
  return open_in_module<CudaBaseline>("tercet_open_cuda_baseline");
}

}  // namespace tercet
