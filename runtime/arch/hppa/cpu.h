// 32-bit PA-RISC. See runtime/arch/cpu.h.
#pragma once

#include <cstddef>
#include <cstdint>

// From libgcc. Binds the function's descriptor, if that is still to do, as its first call would.
extern "C" uintptr_t __canonicalize_funcptr_for_compare(uintptr_t pointer);

namespace calltape::runtime::cpu {

inline constexpr size_t kSharedAlignment = 4 << 20;  // The caches go by virtual addresses.
inline constexpr bool kStackGrowsUp = true;

// The kernel may overwrite r19, which position-independent code needs.
inline long system_call(long number, long first, long second, long third, long fourth, long fifth,
                        long sixth) {
  register long r26 asm("r26") = first;
  register long r25 asm("r25") = second;
  register long r24 asm("r24") = third;
  register long r23 asm("r23") = fourth;
  register long r22 asm("r22") = fifth;
  register long r21 asm("r21") = sixth;
  register long result asm("r28");
  asm volatile("copy %%r19, %%r4\n\tble 0x100(%%sr2, %%r0)\n\tcopy %7, %%r20\n\tcopy %%r4, %%r19"
               : "=r"(result), "+r"(r26), "+r"(r25), "+r"(r24), "+r"(r23), "+r"(r22), "+r"(r21)
               : "r"(number)
               : "r1", "r2", "r4", "r20", "r29", "r31", "memory");
  return result;
}

inline uintptr_t thread_pointer() {
  uintptr_t pointer = 0;
  asm volatile("mfctl %%cr27, %0" : "=r"(pointer));
  return pointer;
}

// A function pointer may lead to a descriptor.
inline uintptr_t code_address(uintptr_t pointer) { return __canonicalize_funcptr_for_compare(pointer); }

// b,l callee, %r2, whose 17 bits of distance are scattered
inline uintptr_t probed_callee(uintptr_t probe) {
  const uint32_t code = *reinterpret_cast<const uint32_t*>(probe);
  const uint32_t words =
      -(code & 1) << 16 | (code >> 16 & 31) << 11 | (code >> 2 & 1) << 10 | (code >> 3 & 1023);
  return probe + 8 + 4 * words;
}

}  // namespace calltape::runtime::cpu
