/// AddressSanitizer holds on to 256 MiB of what has been freed, which is more than these tests' cap.
extern "C" const char* __asan_default_options() {
  return "quarantine_size_mb=8";
}
