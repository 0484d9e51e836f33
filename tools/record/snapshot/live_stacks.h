// Saves the stacks of another process, which goes on undisturbed: no thread is stopped or signalled.
#pragma once

#include <sys/types.h>

#include <cstdint>

#include "runtime/core/packet_writer.h"
#include "runtime/port/linux/registers.h"
#include "tools/unwind/registers.h"

namespace calltape {

// Must come before the events are taken, which then tell what has changed since. Writes nothing if the
// process is gone or off limits.
void write_live_stacks(pid_t pid, uint64_t process, runtime::PacketWriter& packets);

runtime::Registers saved_form_of(const unwind::Registers& registers);

}  // namespace calltape
