// Saves the stacks of this process's threads, when it crashes or asks for a snapshot. Needs an Inside.
#pragma once

#include <csignal>

#include "runtime/core/packet_writer.h"
#include "runtime/port/linux/registers.h"
#include "runtime/port/linux/system.h"

namespace calltape::runtime {

Registers registers_of_caller();

// Enough to unwind from, for as long as the calling function has not returned.
[[gnu::always_inline]] inline Registers own_registers() {
  __builtin_unwind_init();  // Puts the registers of all callers where the unwinder finds them.
  Registers registers = registers_of_caller();
  registers.set(kFramePointer, reinterpret_cast<uintptr_t>(__builtin_frame_address(0)));
  return registers;
}

// For the handler of a fatal signal: while one lives, all other threads that can be reached stand still.
// A thread that crashes meanwhile stands still like them, in the constructor.
class Crash {
 public:
  // `info` is null if it cannot be trusted. `registers` must outlast this. `action` is the crash handler's.
  Crash(int signal, const siginfo_t* info, const Registers& registers, const KernelAction& action);
  ~Crash();
  Crash(const Crash&) = delete;
  Crash& operator=(const Crash&) = delete;

  // Whether this thread is the first that has crashed.
  [[nodiscard]] bool is_first() const { return first_; }

 private:
  bool first_;
};

// Needs the process's mutex. Without a Crash no thread is disturbed, so those that do not block soon have no
// registers.
void write_own_stacks(PacketWriter& packets);

}  // namespace calltape::runtime
