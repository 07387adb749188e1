#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "gpu/blas.cuh"
#include "gpu/runtime.cuh"

namespace tercet::floats {

using gpu::check;

/// What the float kernels keep for one GPU, for as long as the process lives. Thread-safe.
class Context {
 public:
  /// That of the calling thread's GPU.
  static Context& current();

  [[nodiscard]] int number() const { return number_; }
  [[nodiscard]] const std::string& name() const { return name_; }

  /// Valid from now on in the default stream's order, and released in that order too.
  std::shared_ptr<void> allocate(std::size_t bytes);

  /// Gives all released memory back to the driver.
  void trim() noexcept;

  /// Calls `use` with a cuBLAS handle that no other thread is using.
  template <class Use>
  void with_blas(const Use& use) {
    const std::lock_guard lock(blas_mutex_);
    if (blas_ == nullptr) check(cublasCreate(&blas_), "starting");
    use(blas_);
  }

 private:
  explicit Context(int number);

  int number_;
  std::string name_;
  cudaMemPool_t pool_;
  std::mutex blas_mutex_;
  cublasHandle_t blas_ = nullptr;
};

}  // namespace tercet::floats
