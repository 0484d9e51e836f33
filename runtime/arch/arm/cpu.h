// 32-bit ARM and Thumb. See runtime/arch/cpu.h.
#pragma once

#include <bit>
#include <cstdint>

namespace calltape::runtime::cpu {

// The number goes in r7, which Thumb code may have as its frame pointer.
inline long system_call(long number, long first, long second, long third, long fourth, long fifth,
                        long sixth) {
  register long r0 asm("r0") = first;
  register long r1 asm("r1") = second;
  register long r2 asm("r2") = third;
  register long r3 asm("r3") = fourth;
  register long r4 asm("r4") = fifth;
  register long r5 asm("r5") = sixth;
  asm volatile("mov ip, r7; mov r7, %1; svc 0; mov r7, ip"
               : "+r"(r0)
               : "r"(number), "r"(r1), "r"(r2), "r"(r3), "r"(r4), "r"(r5)
               : "ip", "memory");
  return r0;
}

// The low bit means Thumb.
inline uintptr_t code_address(uintptr_t pointer) { return pointer & ~uintptr_t{1}; }

inline uintptr_t probed_callee(uintptr_t probe) {
  return code_address(probe + (static_cast<int32_t>(*reinterpret_cast<const uint32_t*>(probe) << 1) >> 1));
}

// add ip, pc, #a; then add ip, ip, #b once or twice; then ldr pc, [ip, #c]!
inline uintptr_t plt_destination(uintptr_t address, uintptr_t /*slots_begin*/, uintptr_t /*slots_end*/) {
  const auto* code = reinterpret_cast<const uint32_t*>(address);
  if (address % sizeof *code != 0 || *code >> 12 != 0xe28fc) return 0;
  uintptr_t slot = address + 8;
  do slot += std::rotr(*code & 0xff, static_cast<int>(*code >> 7 & 30));
  while (*++code >> 12 == 0xe28cc);
  return *code >> 12 == 0xe5bcf ? code_address(*reinterpret_cast<const uintptr_t*>(slot + (*code & 0xfff)))
                                : 0;
}

// push {lr}; then a load of lr from the code, or an addition to pc
inline bool is_lazy_binding_stub(uintptr_t address) {
  const auto* code = reinterpret_cast<const uint32_t*>(address);
  return address % sizeof *code == 0 && code[0] == 0xe52de004 &&
         (code[1] == 0xe59fe004 || code[1] >> 12 == 0xe28fe);
}

}  // namespace calltape::runtime::cpu
