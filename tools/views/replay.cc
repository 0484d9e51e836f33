#include "tools/views/replay.h"

#include <sys/stat.h>
#include <unistd.h>

#include "tools/views/views.h"

namespace calltape {
namespace {

// Elsewhere the lines show the progress, and a bar would be drawn among them or over a pager.
bool output_is_file() {
  struct stat status{};
  return fstat(STDOUT_FILENO, &status) == 0 && S_ISREG(status.st_mode);
}

}  // namespace

void print_threads(Query& query, SequencerOptions options) {
  options.write = write_output;
  ReplaySequencer sequencer(query.selection().threads(), std::move(options));
  sequencer.run([&](CallSink& sink) {
    query.read(sink, output_is_file(), {.wants_thread = [&](ThreadId id) { return sequencer.wants(id); }});
  });
}

void show_replay(const ViewOptions& options, bool fold) {
  Query::run(options, Untraced::kIndirectTargets, [&](Query& query) {
    SequencerOptions sequencing;
    sequencing.schedule = &query.trace().schedule();
    sequencing.folding.fold = fold;
    if (options.json) {
      write_replay(query, std::move(sequencing));
    } else {
      print_replay(query, std::move(sequencing));
    }
  });
}

}  // namespace calltape
