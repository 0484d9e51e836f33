// The Port of runtime/core/hooks.h on Linux, but for put_slowly(), which the runtime and its modules reach in
// different ways.
#pragma once

#include "runtime/arch/cpu.h"
#include "runtime/module/interface.h"

namespace calltape::runtime {

struct ThreadPort {
  static Ring& ring() { return *__calltape_thread.ring; }
  static uint64_t ticks() { return cpu::ticks(); }
  static uintptr_t reserve(Ring& ring) { return cpu::fetch_add_local(ring.position, sizeof(Word)); }
  static void went_out(Word stamp) { __calltape_thread.last_out = stamp; }
};

}  // namespace calltape::runtime
