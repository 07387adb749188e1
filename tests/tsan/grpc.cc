// Linked into every program under ThreadSanitizer. The system's gRPC is not instrumented, and its locks are
// Abseil's, which the sanitizer cannot see. So each lock is wrapped here to announce the order that it gives,
// and what those libraries themselves do to memory is left unchecked.

#include <absl/synchronization/mutex.h>
#include <dlfcn.h>
#include <sanitizer/tsan_interface.h>

extern "C" const char* __tsan_default_suppressions() {
  return "called_from_lib:libgrpc.so\n"
         "called_from_lib:libgrpc++.so\n"
         "called_from_lib:libgpr.so\n"
         "called_from_lib:libupb.so\n"
         "called_from_lib:libssl.so\n"
         "called_from_lib:libcrypto.so\n"
         "called_from_lib:libabsl_synchronization.so\n"
         "called_from_lib:libabsl_status.so\n"
         "called_from_lib:libabsl_time_zone.so\n"
         "called_from_lib:libabsl_cord.so\n"
         "called_from_lib:libabsl_cord_internal.so\n"
         "called_from_lib:libabsl_strings.so\n"
         "called_from_lib:libabsl_random_internal_pool_urbg.so\n"
         // Copies of a slice, and of an exception's message, are counted out of the sanitizer's sight.
         "race:grpc::Slice::~Slice\n"
         "race:std::runtime_error::~runtime_error\n";
}

namespace {

/// The library's own version of the calling function.
template <class Function>
[[gnu::noinline]] Function* wrapped() {
  Dl_info caller = {};
  dladdr(__builtin_return_address(0), &caller);
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, caller.dli_sname));
}

/// For the time of a wait.
struct Unlocked {
  explicit Unlocked(absl::Mutex* held) : mutex(held) { __tsan_release(mutex); }
  ~Unlocked() { __tsan_acquire(mutex); }

  absl::Mutex* mutex;
};

}  // namespace

void absl::Mutex::Lock() {
  static auto* const lock = wrapped<void(Mutex*)>();
  lock(this);
  __tsan_acquire(this);
}

bool absl::Mutex::TryLock() {
  static auto* const try_lock = wrapped<bool(Mutex*)>();
  const bool locked = try_lock(this);
  if (locked) __tsan_acquire(this);
  return locked;
}

void absl::Mutex::Unlock() {
  static auto* const unlock = wrapped<void(Mutex*)>();
  __tsan_release(this);
  unlock(this);
}

void absl::ReleasableMutexLock::Release() {
  mu_->Unlock();
  mu_ = nullptr;
}

void absl::CondVar::Wait(Mutex* mutex) {
  static auto* const wait = wrapped<void(CondVar*, Mutex*)>();
  const Unlocked unlocked(mutex);
  wait(this, mutex);
}

bool absl::CondVar::WaitWithDeadline(Mutex* mutex, Time deadline) {
  static auto* const wait = wrapped<bool(CondVar*, Mutex*, Time)>();
  const Unlocked unlocked(mutex);
  return wait(this, mutex, deadline);
}

bool absl::CondVar::WaitWithTimeout(Mutex* mutex, Duration timeout) {
  static auto* const wait = wrapped<bool(CondVar*, Mutex*, Duration)>();
  const Unlocked unlocked(mutex);
  return wait(this, mutex, timeout);
}
