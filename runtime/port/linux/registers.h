// All that saving a stack needs to know of the processor. On others than these three, no stacks are saved.
#pragma once

#include <elf.h>
#include <sys/ucontext.h>

#include <array>
#include <cstdint>

namespace calltape::runtime {

// Numbered as in a Stack packet.
struct Registers {
  std::array<uint64_t, 33> values{};
  uint64_t known = 0;

  void set(unsigned number, uint64_t value) {
    values[number] = value;
    known |= uint64_t{1} << number;
  }
};

#if defined(__x86_64__)
inline constexpr uint16_t kProcessor = EM_X86_64;
inline constexpr unsigned kStackPointer = 7;
inline constexpr unsigned kFramePointer = 6;
inline constexpr unsigned kProgramCounter = 16;

inline Registers registers_in(const mcontext_t& context) {
  Registers registers;
  unsigned number = 0;
  for (const int place : {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
                          REG_R9, REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP}) {
    registers.set(number++, context.gregs[place]);
  }
  return registers;
}
#elif defined(__AARCH64EL__)
inline constexpr uint16_t kProcessor = EM_AARCH64;
inline constexpr unsigned kStackPointer = 31;
inline constexpr unsigned kFramePointer = 29;
inline constexpr unsigned kProgramCounter = 32;

inline Registers registers_in(const mcontext_t& context) {
  Registers registers;
  for (unsigned number = 0; number < kStackPointer; ++number) registers.set(number, context.regs[number]);
  registers.set(kStackPointer, context.sp);
  registers.set(kProgramCounter, context.pc);
  return registers;
}
#elif defined(__ARMEL__)
inline constexpr uint16_t kProcessor = EM_ARM;
inline constexpr unsigned kStackPointer = 13;
#ifdef __thumb__
inline constexpr unsigned kFramePointer = 7;
#else
inline constexpr unsigned kFramePointer = 11;
#endif
inline constexpr unsigned kProgramCounter = 15;

inline Registers registers_in(const mcontext_t& context) {
  Registers registers;
  unsigned number = 0;
  for (const unsigned long value :
       {context.arm_r0, context.arm_r1, context.arm_r2, context.arm_r3, context.arm_r4, context.arm_r5,
        context.arm_r6, context.arm_r7, context.arm_r8, context.arm_r9, context.arm_r10, context.arm_fp,
        context.arm_ip, context.arm_sp, context.arm_lr, context.arm_pc, context.arm_cpsr}) {
    registers.set(number++, value);
  }
  return registers;
}
#else
inline constexpr uint16_t kProcessor = EM_NONE;
inline constexpr unsigned kStackPointer = 0;
inline constexpr unsigned kFramePointer = 0;
inline constexpr unsigned kProgramCounter = 1;

inline Registers registers_in(const mcontext_t& /*context*/) { return {}; }
#endif

inline Registers registers_at(uintptr_t stack_pointer, uintptr_t program_counter) {
  Registers registers;
  registers.set(kStackPointer, stack_pointer);
  registers.set(kProgramCounter, program_counter);
  return registers;
}

}  // namespace calltape::runtime
