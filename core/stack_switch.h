#pragma once

#include <cstddef>
#include <memory>

#if defined(TERCET_ASAN)
#include <sanitizer/common_interface_defs.h>
#elif defined(TERCET_TSAN)
#include <sanitizer/tsan_interface.h>
#endif

namespace tercet {

/// Tells the build's sanitizer, if it has one, that the thread moves onto a fiber's stack or off it. Call
/// entering() and leaving() just before a switch, and entered() and left() just after.
#if defined(TERCET_ASAN)
class StackSwitch {
 public:
  StackSwitch(const void* top, std::size_t size) : own_{static_cast<const std::byte*>(top) - size, size} {}

  void entering() { __sanitizer_start_switch_fiber(&callers_.frames, own_.bottom, own_.size); }
  void entered() { __sanitizer_finish_switch_fiber(own_.frames, &callers_.bottom, &callers_.size); }
  void leaving() { __sanitizer_start_switch_fiber(&own_.frames, callers_.bottom, callers_.size); }
  void left() { __sanitizer_finish_switch_fiber(callers_.frames, nullptr, nullptr); }

 private:
  struct Extent {
    const void* bottom = nullptr;
    std::size_t size = 0;
    void* frames = nullptr;
  };
  Extent own_;
  Extent callers_;
};
#elif defined(TERCET_TSAN)
class StackSwitch {
 public:
  StackSwitch(const void* /*top*/, std::size_t /*size*/) {}

  void entering() {
    callers_ = __tsan_get_current_fiber();
    __tsan_switch_to_fiber(own_.get(), 0);
  }
  void entered() {}
  void leaving() { __tsan_switch_to_fiber(callers_, 0); }
  void left() {}

 private:
  std::unique_ptr<void, void (*)(void*)> own_{__tsan_create_fiber(0), __tsan_destroy_fiber};
  void* callers_ = nullptr;
};
#else
class StackSwitch {
 public:
  StackSwitch(const void* /*top*/, std::size_t /*size*/) {}

  void entering() {}
  void entered() {}
  void leaving() {}
  void left() {}
};
#endif

}  // namespace tercet
