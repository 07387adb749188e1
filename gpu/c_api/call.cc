#include "gpu/c_api/call.h"

#include <array>
#include <climits>
#include <cmath>
#include <cstdio>

#include "core/error.h"
#include "gpu/floats/launch.h"
#include "tercet/kernels.h"

namespace tercet::floats {
namespace {

thread_local std::array<char, 512> last_error;

int code_of(const std::exception& failure) {
  const auto* error = dynamic_cast<const Error*>(&failure);
  if (error != nullptr && error->kind() == ErrorKind::bad_input) return TERCET_KERNELS_BAD_ARGUMENT;
  if (error != nullptr && error->kind() == ErrorKind::unavailable) return TERCET_KERNELS_NO_GPU;
  return TERCET_KERNELS_FAULT;
}

std::uintptr_t address(const void* pointer) {
  return reinterpret_cast<std::uintptr_t>(pointer);
}

}  // namespace

int Call::run(const char* function, const std::function<void(Call&)>& check,
              const std::function<void()>& launch) noexcept try {
  last_error[0] = '\0';
  Call call;
  check(call);
  require_gpu();
  for (const Tensor& tensor : call.tensors_) {
    if (!is_on_gpu(tensor.start))
      fail(ErrorKind::bad_input, tensor.name, " is not in the memory of this thread's current GPU");
  }
  call.refuse_overlaps();
  launch();
  return TERCET_KERNELS_OK;
} catch (const std::exception& failure) {
  std::snprintf(last_error.data(), last_error.size(), "%s: %s", function, failure.what());
  return code_of(failure);
}

std::size_t Call::count(const char* tensor, std::initializer_list<Size> sizes) {
  std::size_t product = 1;
  for (const auto& [name, size] : sizes) {
    if (size <= 0) fail(ErrorKind::bad_input, name, " is ", size, ", and must be positive");
    product *= size;
    if (product > INT_MAX)
      fail(ErrorKind::bad_input, tensor,
           " would have 2^31 elements or more. Split the work into several calls.");
  }
  return product;
}

void Call::add(const Tensor& tensor, std::size_t alignment) {
  if (tensor.start == nullptr) fail(ErrorKind::bad_input, tensor.name, " is null");
  if (address(tensor.start) % alignment != 0)
    fail(ErrorKind::bad_input, tensor.name, " must start on a multiple of ", alignment, " bytes");
  tensors_.push_back(tensor);
}

void Call::refuse_overlaps() const {
  for (const Tensor& a : tensors_) {
    for (const Tensor& b : tensors_) {
      const bool overlap =
          address(a.start) < address(b.start) + b.bytes && address(b.start) < address(a.start) + a.bytes;
      if (overlap && a.written && &a != &b) fail(ErrorKind::bad_input, a.name, " overlaps ", b.name);
    }
  }
}

void require_positive(Named<float> number) {
  if (!std::isfinite(number.value) || number.value <= 0)
    fail(ErrorKind::bad_input, number.name, " is ", number.value, ", and must be finite and positive");
}

void require_not_negative(Named<float> number) {
  if (!std::isfinite(number.value) || number.value < 0)
    fail(ErrorKind::bad_input, number.name, " is ", number.value, ", and must be finite and not negative");
}

void require_at_most(Size size, int most) {
  if (size.value > most)
    fail(ErrorKind::bad_input, size.name, " is ", size.value, ", and may be at most ", most);
}

void check_groups(int num_heads, int num_kv_heads) {
  if (num_heads % num_kv_heads != 0)
    fail(ErrorKind::bad_input, "num_kv_heads is ", num_kv_heads, ", which does not divide the ", num_heads,
         " heads");
}

}  // namespace tercet::floats

const char* tercet_kernels_last_error() {
  return tercet::floats::last_error.data();
}
