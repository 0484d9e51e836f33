// Writes the flight recorder's tape.
#pragma once

#include <string_view>

#include "runtime/core/packet_writer.h"

namespace calltape::runtime {

// Takes $CALLTAPE_OUTPUT, which may be empty, and the path that the program was started by.
void choose_tape_path(std::string_view output, std::string_view program);

const ClockReading& clocks_at_start();
// A second reading, for whoever finds the rings in a core file. It is taken again whenever the time since the
// start has doubled.
const ClockReading& latest_clocks();
void keep_clocks_fresh(uint64_t now_ticks);

// At the start of each process: a tape that is there already is an older run's.
void note_older_tape();

// Stops recording and writes the tape, once. A second caller waits for the first. Does nothing in the child
// of a vfork, or of a fork that recorded nothing. Safe in a signal handler; needs an Inside.
void write_flight_tape(const EndingFacts& ending);

// Writes a tape and goes on recording; threads that need a new chunk wait meanwhile. `file` may be null.
// Returns an error number, or 0. Needs an Inside.
int write_flight_snapshot(const char* file);

// write_flight_tape() for an exit that runs no exit handlers, and whose status is not known.
void write_flight_tape_at_once();

}  // namespace calltape::runtime
