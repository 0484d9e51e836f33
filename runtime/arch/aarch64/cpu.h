// 64-bit ARM. See runtime/arch/cpu.h.
#pragma once

#include <cstdint>

#include "runtime/core/word.h"

namespace calltape::runtime::cpu {

inline long system_call(long number, long first, long second, long third, long fourth, long fifth,
                        long sixth) {
  register long x8 asm("x8") = number;
  register long x0 asm("x0") = first;
  register long x1 asm("x1") = second;
  register long x2 asm("x2") = third;
  register long x3 asm("x3") = fourth;
  register long x4 asm("x4") = fifth;
  register long x5 asm("x5") = sixth;
  asm volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
  return x0;
}

inline uint64_t ticks() {
  uint64_t count = 0;
  asm volatile("mrs %0, cntvct_el0" : "=r"(count));
  return count & kTickMask;
}

inline uint64_t ticks_per_second() {
  uint64_t frequency = 0;
  asm("mrs %0, cntfrq_el0" : "=r"(frequency));
  return frequency;
}

// b callee
inline uintptr_t probed_callee(uintptr_t probe) {
  return probe + (static_cast<int32_t>(*reinterpret_cast<const uint32_t*>(probe) << 6) >> 4);
}

inline const uint32_t* skip_branch_target_mark(uintptr_t address) {
  const auto* code = reinterpret_cast<const uint32_t*>(address);
  return *code == 0xd503245f ? code + 1 : code;  // bti c
}

// adrp x16, page; ldr x17, [x16, offset]. Those two registers are the linker's.
inline uintptr_t plt_destination(uintptr_t address, uintptr_t /*slots_begin*/, uintptr_t /*slots_end*/) {
  const uint32_t* code = skip_branch_target_mark(address);
  if ((code[0] & 0x9f00001f) != 0x90000010 || (code[1] & 0xffc003ff) != 0xf9400211) return 0;
  const int64_t pages = int64_t{static_cast<int32_t>(code[0] << 8) >> 13} * 4 + (code[0] >> 29 & 3);
  const uintptr_t page = (reinterpret_cast<uintptr_t>(code) & ~uintptr_t{0xfff}) + pages * 4096;
  return reinterpret_cast<const uintptr_t*>(page)[code[1] >> 10 & 0xfff];
}

// stp x16, x30, [sp, -16]!
inline bool is_lazy_binding_stub(uintptr_t address) {
  return *skip_branch_target_mark(address) == 0xa9bf7bf0;
}

}  // namespace calltape::runtime::cpu
