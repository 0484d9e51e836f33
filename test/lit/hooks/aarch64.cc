// The assembly hooks of aarch64 write what the portable ones write, and keep the program's registers.
//
// REQUIRES: aarch64, gcc
// RUN: %cxx_compiler -std=c++20 -static -mbranch-protection=standard -I%source_dir %s \
// RUN:   %source_dir/test/unit/runtime/hook_runs.cc -L%parts/aarch64-linux-gnu -lcalltape_module -o %t
// RUN: qemu-aarch64 -cpu cortex-a53 %t | FileCheck %s --check-prefixes=CHECK,NEON
// RUN: qemu-aarch64 -cpu max,sve-max-vq=2,pauth-impdef=on %t | FileCheck %s --check-prefixes=CHECK,SVE

#include <sys/auxv.h>

#include <array>
#include <cstdio>

#include "test/unit/runtime/hook_runs.h"

using namespace calltape::runtime;

struct Registers {
  std::array<uint64_t, 12> low;  // x0 to x11
  uint64_t value;
  uint64_t frame;
  std::array<uint8_t, 40 * 32> vectors;  // With room for predicates, if vectors have 32 bytes.
};

// void call_with(Registers*, hook, uint64_t* bias, bool sve) loads the registers, calls the hook, and stores
// them again. It first takes the number of its own return address from the bias.
extern "C" void call_with(Registers*, void (*)(), void*, bool);
asm(R"(
  .arch armv8-a+sve
  .macro each access, pair
  cbz w21, 8f
  .irp n, 0,1,2,3,4,5,6,7,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
  \access z\n, [x22, 2 + \n, mul vl]
  .endr
  .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
  \access p\n, [x22, \n, mul vl]
  .endr
  b 9f
8:.irp n, 0,1,2,3,4,5,6,7,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
  \access q\n, [x22, 16 * \n]
  .endr
9:\pair x0, x1, [x19]
  \pair x2, x3, [x19, 16]
  \pair x4, x5, [x19, 32]
  \pair x6, x7, [x19, 48]
  \pair x8, x9, [x19, 64]
  \pair x10, x11, [x19, 80]
  \pair x14, x15, [x19, 96]
  .endm
  .text
call_with:
  stp x19, x30, [sp, -48]!
  stp x20, x21, [sp, 16]
  str x22, [sp, 32]
  mov x19, x0
  mov x20, x1
  and w21, w3, 1
  add x22, x0, 112
  adr x0, 1f
  ldr x1, [x2]
  sub x1, x1, x0, lsl 1
  str x1, [x2]
  each ldr, ldp
  blr x20
1:each str, stp
  ldr x22, [sp, 32]
  ldp x20, x21, [sp, 16]
  ldp x19, x30, [sp], 48
  ret
)");

extern "C" void __calltape_event(), __calltape_stamped(), __calltape_out(), __calltape_indirect(),
    __calltape_charge(), __calltape_back_if_due(), __calltape_value();

const bool has_sve = (getauxval(AT_HWCAP) & HWCAP_SVE) != 0;
Registers pattern;
int spoiled_calls = 0;

uint64_t call_assembly(const HookCall& call) {
  void (*hook)() = call.op == Op::kEvent       ? __calltape_event
                   : call.op == Op::kStamped   ? __calltape_stamped
                   : call.op == Op::kOut       ? __calltape_out
                   : call.op == Op::kCharge    ? __calltape_charge
                   : call.op == Op::kBackIfDue ? __calltape_back_if_due
                   : call.op == Op::kValue     ? __calltape_value
                                               : __calltape_indirect;
  Registers registers = pattern;
  registers.value = call.value;
  registers.frame = call.op == Op::kValue ? call.frame >> kFrameShift : call.frame;
  __calltape_module.bias = call.site + test_bias;
  call_with(&registers, hook, &__calltape_module.bias, has_sve);
  spoiled_calls += registers.low != pattern.low || registers.vectors != pattern.vectors;
  return call.op == Op::kIndirect ? registers.value : 0;
}

int main() {
  for (size_t at = 0; at < sizeof pattern; ++at) reinterpret_cast<uint8_t*>(&pattern)[at] = at * 7 % 251;
  const std::vector<HookCall> calls = random_calls(1);
  const auto compare = [&](const char* name, uint32_t pace, const std::vector<uint8_t>& bits,
                           Module::Mode mode) {
    const std::vector<Word> expected = run(calls, pace, call_portable, bits, mode);
    const bool same = run(calls, pace, call_assembly, bits, mode) == expected;
    std::printf("%s: %s, %zu words\n", name, same ? "same" : "different", expected.size() - calls.size());
  };
  std::vector<uint8_t> some_off(kSwitchCount);
  for (size_t site = 0; site < kSwitchCount; site += 3) some_off[site] = Module::kSiteOff;
  compare("paced", kPaced, {}, Module::Mode::kOn);
  compare("exact", kExact, {}, Module::Mode::kOn);
  compare("some off", kPaced, some_off, Module::Mode::kOn);
  compare("asleep", kPaced, some_off, Module::Mode::kAsleep);
  std::printf("%s registers spoiled by %d calls\n", has_sve ? "SVE" : "NEON", spoiled_calls);
}

// CHECK: paced: same, {{[0-9]{5} }}words
// CHECK: exact: same, {{[0-9]{5} }}words
// CHECK: some off: same, {{[0-9]{5} }}words
// CHECK: asleep: same, 0 words
// NEON:  NEON registers spoiled by 0 calls
// SVE:   SVE registers spoiled by 0 calls
