// What the Linux runtime needs of a processor.
//
// Each has a header that defines system_call(). It may also replace anything in `generic`, by declaring the
// same name in `cpu`.
#pragma once

#include <sys/syscall.h>
#include <sys/ucontext.h>

#include <cstddef>
#include <cstdint>
#include <ctime>

#include "instrument/abi.h"

#if defined __x86_64__
#include "runtime/arch/x86_64/cpu.h"
#elif defined __aarch64__
#include "runtime/arch/aarch64/cpu.h"
#elif defined __arm__
#include "runtime/arch/arm/cpu.h"
#elif defined __hppa__
#include "runtime/arch/hppa/cpu.h"
#elif defined __sparc__ && defined __arch64__
#include "runtime/arch/sparc64/cpu.h"
#else
#error "calltape has no port to this processor: see docs/targets.md"
#endif

namespace calltape::runtime {

// The kernel's struct timespec. The C library's may be wider.
struct KernelTime {
  unsigned long seconds;
  long nanoseconds;
};

// Returns a negated error number on failure, and leaves errno alone.
template <typename... Arguments>
long sys(long number, Arguments... arguments) {
  const long all[6] = {(long)arguments...};  // NOLINT(*-avoid-c-arrays). A C cast, for pointers and integers.
  return cpu::system_call(number, all[0], all[1], all[2], all[3], all[4], all[5]);
}

inline uint64_t nanoseconds_of(clockid_t clock) {
  KernelTime time{};
  sys(SYS_clock_gettime, clock, &time);
  return uint64_t{time.seconds} * 1'000'000'000 + time.nanoseconds;
}

namespace cpu {
namespace generic {

// No kernel has smaller pages.
inline constexpr size_t kPageBytes = 4096;
// What the address of shared memory must be a multiple of, beyond that of a chunk.
inline constexpr size_t kSharedAlignment = 1;
inline constexpr bool kStackGrowsUp = false;

inline uint64_t ticks() { return nanoseconds_of(CLOCK_MONOTONIC); }
// 0 if it has to be measured.
inline uint64_t ticks_per_second() { return 1'000'000'000; }

// Adds in one step as far as this thread's signal handlers can tell, and returns the old value.
inline uintptr_t fetch_add_local(uintptr_t& value, uintptr_t amount) {
  return __atomic_fetch_add(&value, amount, __ATOMIC_RELAXED);
}

// 0 until thread-local storage has been set up.
inline uintptr_t thread_pointer() { return reinterpret_cast<uintptr_t>(__builtin_thread_pointer()); }

// The kernel's set of the signals that will be blocked when the handler that was given `context` returns.
inline unsigned long* saved_signal_mask(void* context) {
  return static_cast<ucontext_t*>(context)->uc_sigmask.__val;
}

// These two become memcpy and memset. `volatile` keeps the compiler from making their loops calls of those.
using Unit [[gnu::may_alias]] = uintptr_t;

inline void copy_bytes(void* to, const void* from, size_t size) {
  size_t at = 0;
  if ((reinterpret_cast<uintptr_t>(to) | reinterpret_cast<uintptr_t>(from)) % sizeof(Unit) == 0) {
    for (; size - at >= sizeof(Unit); at += sizeof(Unit))
      static_cast<volatile Unit*>(to)[at / sizeof(Unit)] = static_cast<const Unit*>(from)[at / sizeof(Unit)];
  }
  for (; at < size; ++at) static_cast<volatile char*>(to)[at] = static_cast<const char*>(from)[at];
}

inline void fill_bytes(void* to, int byte, size_t size) {
  size_t at = 0;
  if (byte == 0 && reinterpret_cast<uintptr_t>(to) % sizeof(Unit) == 0) {
    for (; size - at >= sizeof(Unit); at += sizeof(Unit))
      static_cast<volatile Unit*>(to)[at / sizeof(Unit)] = 0;
  }
  for (; at < size; ++at) static_cast<volatile char*>(to)[at] = static_cast<char>(byte);
}

// The first instruction of the function that a pointer, or the `code` of an enter record, stands for.
inline uintptr_t code_address(uintptr_t pointer) { return pointer; }

// Where the `code` of a checked out site leads: see runtime/core/portable_hooks.h.
inline uintptr_t probed_callee(uintptr_t code) { return code; }

// Where the PLT entry at `address` leads now, or 0 if the code there is no PLT entry. The PLT's pointers lie
// between the other two. A traced function behind an entry that is not followed is still recorded, under its
// caller, but its calls cost two more events and stamps.
inline uintptr_t plt_destination(uintptr_t /*address*/, uintptr_t /*slots_begin*/, uintptr_t /*slots_end*/) {
  return 0;
}
// Whether this is where a PLT entry leads until its first call binds it.
inline bool is_lazy_binding_stub(uintptr_t /*address*/) { return false; }

// Whether hooks that are off can be made cheaper still, by switch_hook(). It is given the end of the hook,
// and `byte_at(address)` gives a uint8_t* to write through.
inline constexpr bool kPatchesHooks = false;
template <typename ByteAt>
void switch_hook(ByteAt /*byte_at*/, uintptr_t /*end*/, const abi::SiteRecord& /*record*/, bool /*on*/) {}

// The address of the abi::CalleeState of a checked out site, whose hook was `given` a value.
inline uintptr_t callee_state(const abi::SiteRecord& /*record*/, uintptr_t given) { return given; }

}  // namespace generic
using namespace generic;  // NOLINT(google-build-using-namespace)
}  // namespace cpu
}  // namespace calltape::runtime
