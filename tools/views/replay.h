// `calltape replay`: each thread's calls in order, as a tree.
#pragma once

#include "tools/analysis/replay_sequencer.h"
#include "tools/views/query.h"

namespace calltape {

// These two fill in how lines look, and leave the rest to print_threads().
void print_replay(Query& query, SequencerOptions options);
void write_replay(Query& query, SequencerOptions options);

void print_threads(Query& query, SequencerOptions options);

}  // namespace calltape
