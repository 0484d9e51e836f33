// Saves the stacks of this process's threads, when it crashes or asks for a snapshot. Needs an Inside.
#pragma once

#include <csignal>

#include "runtime/core/packet_writer.h"
#include "runtime/port/linux/system.h"

namespace calltape::runtime {

// For the handler of a fatal signal: while one lives, all other threads that can be reached stand still.
// A thread that crashes meanwhile stands still like them, in the constructor.
class Crash {
 public:
  // The pointers are null if they cannot be trusted. `action` is that of the crash handler.
  Crash(int signal, const siginfo_t* info, const ucontext_t* context, const KernelAction& action);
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
