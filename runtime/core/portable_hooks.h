// The functions that traced code calls on every target without assembly hooks, which is all but Linux on
// x86-64 and aarch64. They are ordinary C functions that keep errno. runtime/core/hooks.h says what each does
// to a ring.
//
// `site` is an address in the calling function: the one that the `hook` field of the site's record names.
// Sites lie at least four bytes apart, and their addresses are even. `frame` is the stack pointer as it was
// just before the calling function was called, without SPARC's bias. Where stacks grow up, the runtime
// negates it.
//
// Records are in the target's byte order, with `frame_offset` and the guard's fields 0. The `code` of an
// enter record is the function's first instruction, plus 1 if that is Thumb.
//
// On Linux, records are loaded, as on x86-64. The `code` of a checked out site names a probe: four aligned
// bytes that never run, and which the linker has pointed at the callee, or at the PLT entry or stub that
// leads there.
//   ARM, Thumb   an R_ARM_PREL31 word: 31 signed bits, relative to the probe, plus 1 for a Thumb callee
//   aarch64      b callee
//   hppa         b,l callee,%r2
//   SPARC        call callee
//
// On bare metal, the sections of records are in the ELF file but take no memory. `hook` and `code` are then
// the low 32 bits of absolute addresses, and `hook` is 0 in a record without one. An out site's `code` is its
// callee, if that is in another file. The linker settles whether such a callee is traced, so there are no
// checked hooks.
#pragma once

#include <cstdint>

#include "instrument/abi.h"

#pragma GCC visibility push(hidden)
extern "C" {

// Enter, exit, tail, again and call events, brief out events, and the landing after setjmp.
void __calltape_event(uintptr_t site, uintptr_t frame);

// Bare metal only. The enter event of a function that has abi::kTrigger.
void __calltape_trigger(uintptr_t site, uintptr_t frame);

// Back and landed events, and the charge after a long stretch.
void __calltape_stamped(uintptr_t site, uintptr_t frame);

void __calltape_out(uintptr_t site, uintptr_t frame);

// Linux only. Called unless `*state` is kTraced, and so is __calltape_stamped() after the callee has
// returned.
void __calltape_checked_out(uintptr_t site, uintptr_t frame, calltape::abi::CalleeState* state);

// `target` is the function pointer as the program has it. Unless the result is 0, __calltape_stamped() is
// called after the target has returned.
uintptr_t __calltape_indirect(uintptr_t site, uintptr_t frame, uintptr_t target);

// Takes the place of a guarded __calltape_stamped() where a loop or a copy follows the call.
void __calltape_back_if_due(uintptr_t site, uintptr_t frame, uintptr_t untraced);

// Linux only: on bare metal every event is timed, and no work is counted.
void __calltape_charge(uintptr_t site, uintptr_t frame, uintptr_t work);

// Only the low 32 bits of `data` count.
void __calltape_value(uintptr_t site, uintptr_t data);

// `capture` is the abi::Capture of the site's record.
void __calltape_memory(uintptr_t site, uintptr_t address, uintptr_t size, uintptr_t capture);
}
#pragma GCC visibility pop
