// Puts into words what is missing from tapes, and why.
#pragma once

#include "tools/calls/call_stream.h"
#include "tools/calls/thread_reader.h"
#include "tools/tape/tape_index.h"

namespace calltape {

// Sets the catalog's lost_events and damaged, and adds to its problems, once its threads have been read.
void describe_problems(const TapeIndex& index, const ReadingFaults& faults, Catalog& catalog);

}  // namespace calltape
