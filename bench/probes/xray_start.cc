// Starts XRay's flight recorder, which can be done only through its API. With COUNT_XRAY_CALLS set, counts
// the calls that it would record instead, and prints their number to stderr.
#include <xray/xray_interface.h>
#include <xray/xray_log_interface.h>

#include <cstdio>
#include <cstdlib>

namespace {

constexpr const char* kEveryCallInOneMebibyte =
    "func_duration_threshold_us=0:buffer_size=65536:buffer_max=16";

unsigned long long calls = 0;

[[clang::xray_never_instrument]] void count(int32_t /*function*/, XRayEntryType event) {
  if (event == ENTRY) ++calls;
}

[[clang::xray_never_instrument]] bool start_counting() {
  std::atexit([] { std::fprintf(stderr, "%llu\n", calls); });
  return __xray_set_handler(count) != 0;
}

[[clang::xray_never_instrument]] bool start_recording() {
  return __xray_log_select_mode("xray-fdr") == XRAY_REGISTRATION_OK &&
         __xray_log_init_mode("xray-fdr", kEveryCallInOneMebibyte) == XRAY_LOG_INITIALIZED;
}

[[clang::xray_never_instrument, gnu::constructor]] void start() {
  const bool started = std::getenv("COUNT_XRAY_CALLS") != nullptr ? start_counting() : start_recording();
  if (!started || __xray_patch() != SUCCESS) {
    std::fputs("XRay did not start\n", stderr);
    std::exit(1);
  }
}

}  // namespace
