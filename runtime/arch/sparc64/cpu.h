// 64-bit SPARC. See runtime/arch/cpu.h.
#pragma once

#include <csignal>
#include <cstdint>

namespace calltape::runtime::cpu {

// The carry flag says that the result is an error number.
inline long system_call(long number, long first, long second, long third, long fourth, long fifth,
                        long sixth) {
  register long g1 asm("g1") = number;
  register long o0 asm("o0") = first;
  register long o1 asm("o1") = second;
  register long o2 asm("o2") = third;
  register long o3 asm("o3") = fourth;
  register long o4 asm("o4") = fifth;
  register long o5 asm("o5") = sixth;
  asm volatile("ta 0x6d; bcs,a %%xcc, 1f; neg %0; 1:"
               : "+r"(o0), "+r"(g1), "+r"(o1)
               : "r"(o2), "r"(o3), "r"(o4), "r"(o5)
               : "cc", "memory", "f0", "f2", "f4", "f6", "f8", "f10", "f12", "f14", "f16", "f18", "f20",
                 "f22", "f24", "f26", "f28", "f30");
  return o0;
}

inline uintptr_t thread_pointer() {
  uintptr_t pointer = 0;
  asm volatile("mov %%g7, %0" : "=r"(pointer));
  return pointer;
}

inline unsigned long* saved_signal_mask(void* context) {
  return &static_cast<sigcontext*>(context)->sigc_mask;
}

// call callee
inline uintptr_t probed_callee(uintptr_t probe) {
  return probe + static_cast<int32_t>(*reinterpret_cast<const uint32_t*>(probe) << 2);
}

}  // namespace calltape::runtime::cpu
