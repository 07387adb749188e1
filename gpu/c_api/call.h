#pragma once

// The checks of a call to the C library, and its result code.

#include <cstddef>
#include <functional>
#include <initializer_list>
#include <vector>

namespace tercet::floats {

/// An argument, under its name in the header.
template <class Type>
struct Named {
  const char* name;
  Type value;
};

#define TERCET_NAMED(argument) \
  { #argument, argument }

using Size = Named<int>;

/// The checks throw bad_input.
class Call {
 public:
  /// Runs `check`, and then `launch` if there is a GPU that has all the tensors. Returns the result code.
  static int run(const char* function, const std::function<void(Call&)>& check,
                 const std::function<void()>& launch) noexcept;

  /// Each size must be positive, and their product below 2^31. A tensor that is written may overlap no other.
  template <class Number>
  void reads(Named<const Number*> tensor, std::initializer_list<Size> sizes) {
    add({tensor.name, tensor.value, sizeof(Number) * count(tensor.name, sizes), false}, alignof(Number));
  }

  template <class Number>
  void writes(Named<const Number*> tensor, std::initializer_list<Size> sizes) {
    add({tensor.name, tensor.value, sizeof(Number) * count(tensor.name, sizes), true}, alignof(Number));
  }

  /// The same for 16-bit numbers.
  void uses_halves(Named<const void*> tensor, std::initializer_list<Size> sizes, bool written) {
    add({tensor.name, tensor.value, 2 * count(tensor.name, sizes), written}, 16);
  }

  static std::size_t count(const char* tensor, std::initializer_list<Size> sizes);

 private:
  struct Tensor {
    const char* name;
    const void* start;
    std::size_t bytes;
    bool written;
  };

  void add(const Tensor& tensor, std::size_t alignment);

  /// Only addresses on the GPU mean anything, so this comes after the search for one.
  void refuse_overlaps() const;

  std::vector<Tensor> tensors_;
};

void require_positive(Named<float> number);
void require_not_negative(Named<float> number);
void require_at_most(Size size, int most);

/// Both must be positive.
void check_groups(int num_heads, int num_kv_heads);

}  // namespace tercet::floats
