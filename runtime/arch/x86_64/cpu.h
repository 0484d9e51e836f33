// x86-64. See runtime/arch/cpu.h.
#pragma once

#include <asm/prctl.h>
#include <cpuid.h>
#include <sys/syscall.h>

#include <cstddef>
#include <cstdint>

#include "instrument/abi.h"
#include "runtime/core/word.h"

namespace calltape::runtime::cpu {

inline uint64_t ticks() { return __builtin_ia32_rdtsc() & kTickMask; }
inline uint64_t ticks_per_second() { return 0; }

inline uintptr_t fetch_add_local(uintptr_t& value, uintptr_t amount) {
  asm volatile("xaddq %0, %1" : "+r"(amount), "+m"(value));
  return amount;
}

inline long system_call(long number, long first, long second, long third, long fourth, long fifth,
                        long sixth) {
  register long r10 asm("r10") = fourth;
  register long r8 asm("r8") = fifth;
  register long r9 asm("r9") = sixth;
  asm volatile("syscall"
               : "+a"(number)
               : "D"(first), "S"(second), "d"(third), "r"(r10), "r"(r8), "r"(r9)
               : "rcx", "r11", "memory");
  return number;
}

inline uintptr_t thread_pointer() {
  uintptr_t pointer = 0;
  system_call(SYS_arch_prctl, ARCH_GET_FS, reinterpret_cast<long>(&pointer), 0, 0, 0, 0);
  return pointer;
}

inline void copy_bytes(void* to, const void* from, size_t size) {
  asm volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

inline void fill_bytes(void* to, int byte, size_t size) {
  asm volatile("rep stosb" : "+D"(to), "+c"(size) : "a"(byte) : "memory");
}

// Slow in a virtual machine: ask once.
inline bool has_avx2() {
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;  // NOLINT(readability-isolate-declaration)
  if (__get_cpuid(1, &eax, &ebx, &ecx, &edx) == 0 || (ecx & bit_OSXSAVE) == 0) return false;
  constexpr unsigned kSseAndAvxState = 6;
  asm("xgetbv" : "=a"(eax), "=d"(edx) : "c"(0));
  return (eax & kSseAndAvxState) == kSseAndAvxState && __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) != 0 &&
         (ebx & bit_AVX2) != 0;
}

// A hook is switched off by making its call a `test $imm32, %eax`, and its guard a `test $imm8, %al`.
inline constexpr bool kPatchesHooks = true;
template <typename ByteAt>
void switch_hook(ByteAt byte_at, uintptr_t end, const abi::SiteRecord& record, bool on) {
  constexpr size_t kCallBytes = 5;
  constexpr uint8_t kCallOpcode = 0xe8;
  constexpr uint8_t kNoCallOpcode = 0xa9;
  constexpr uint8_t kNoGuardOpcode = 0xa8;
  const auto toggle = [&](uintptr_t address, uint8_t on_opcode, uint8_t off_opcode) {
    uint8_t* byte = byte_at(address);
    // Anything else may be a debugger's breakpoint.
    const bool known = *byte == on_opcode || *byte == off_opcode;
    if (const uint8_t opcode = on ? on_opcode : off_opcode; known && *byte != opcode) *byte = opcode;
  };
  toggle(end - kCallBytes, kCallOpcode, kNoCallOpcode);
  if (record.guard_distance != 0) toggle(end - record.guard_distance, record.guard_opcode, kNoGuardOpcode);
}

// The address that the `cmpb $imm8, offset(%rip)` before the hook's guard reads.
inline uintptr_t callee_state(const abi::SiteRecord& record, uintptr_t /*given*/) {
  const uintptr_t guard = reinterpret_cast<uintptr_t>(&record.hook) + record.hook - record.guard_distance;
  int32_t offset = 0;
  __builtin_memcpy(&offset, reinterpret_cast<const void*>(guard - 1 - sizeof offset), sizeof offset);
  return guard + offset;
}

inline const uint8_t* skip_branch_target_mark(uintptr_t address) {
  const auto* code = reinterpret_cast<const uint8_t*>(address);
  const bool endbr64 = code[0] == 0xf3 && code[1] == 0x0f && code[2] == 0x1e && code[3] == 0xfa;
  return endbr64 ? code + 4 : code;
}

// A function that only jumps through a pointer looks like a PLT entry, so the pointer must be one of the
// PLT's slots, or the entry must have the padding of the short entries that use other slots.
inline uintptr_t plt_destination(uintptr_t address, uintptr_t slots_begin, uintptr_t slots_end) {
  const uint8_t* code = skip_branch_target_mark(address);
  if (code[0] == 0xf2) ++code;                       // bnd
  if (code[0] != 0xff || code[1] != 0x25) return 0;  // jmp *offset(%rip)
  int32_t offset = 0;
  __builtin_memcpy(&offset, code + 2, sizeof offset);
  const auto slot = reinterpret_cast<uintptr_t>(code + 6 + offset);
  const bool is_entry = (slot >= slots_begin && slot < slots_end) || (code[6] == 0x66 && code[7] == 0x90);
  return is_entry ? *reinterpret_cast<const uintptr_t*>(slot) : 0;
}

// A push of the entry's number.
inline bool is_lazy_binding_stub(uintptr_t address) { return *skip_branch_target_mark(address) == 0x68; }

}  // namespace calltape::runtime::cpu
