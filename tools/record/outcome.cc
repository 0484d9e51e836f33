#include "tools/record/outcome.h"

#include <unistd.h>

#include <cstring>
#include <filesystem>

#include "tools/record/tell_user.h"

namespace calltape {
namespace {

// Returns whether anything is.
bool tell_what_is_missing(const Outcome& outcome, const RecordOptions& options) {
  if (outcome.lost_for_memory != 0) {
    tell_user("{} events are lost: there was no shared memory for a ring", outcome.lost_for_memory);
  } else if (outcome.other_versions != 0) {
    tell_user("{} processes were built by another version of calltape and are not in the tape; rebuild them",
              outcome.other_versions);
  } else if (!outcome.has_processes) {
    tell_user("nothing was recorded: the program was not built with `calltape cc`, or is setuid");
  } else if (outcome.has_events) {
    return false;
  } else if (options.switches.all(runtime::SwitchRules::Kind::kStart) != 0) {
    tell_user("nothing was recorded: no function of --start-at was called");
  } else if (options.switches.chooses_functions() && !options.off) {
    tell_user("nothing was recorded: none of the functions that --only and --skip leave on was called");
  } else if (outcome.was_off) {
    tell_user(
        "nothing was recorded: recording was off; `calltape on PID` or calltape_start() switches it on");
  } else {
    tell_user(
        "nothing was recorded: no traced function ran; compile with `calltape cc` too, not only link, and "
        "check --only and --skip");
  }
  return true;
}

}  // namespace

void tell_outcome(const Outcome& outcome, const RecordOptions& options, const PatternCheck& patterns,
                  const TapeWriter& writer) {
  if (!outcome.whole) tell_user("stopped while traced processes still run; they go on unrecorded");
  if (outcome.lost_samples != 0)
    tell_user("{} CPU samples are lost: the recorder fell behind. A lower --sample-rate helps",
              outcome.lost_samples);
  if (outcome.has_processes) patterns.tell_unmatched();
  if ((outcome.was_off || options.switches.chooses_functions()) && !options.slow.empty())
    tell_user("--slow saw no calls, and no time, while recording or their functions were off");
  if (outcome.write_error != 0) {
    tell_user("cannot write {}: {}{}", writer.path(), std::strerror(outcome.write_error),
              outcome.unwritten_events ? fmt::format("; {} events are lost", *outcome.unwritten_events) : "");
  }
  if (!tell_what_is_missing(outcome, options) && outcome.write_error == 0 && isatty(STDERR_FILENO) != 0) {
    std::error_code no_file;
    const uint64_t size = std::filesystem::file_size(writer.path(), no_file);
    tell_user("wrote {} ({:.1f} MB)", writer.path(),
              static_cast<double>(no_file ? writer.size() : size) / 1e6);
    if (outcome.has_crashed) tell_user("a process crashed; `calltape stack` shows where");
  }
  if (outcome.program_faulted && !options.crash_stacks) {
    tell_user(
        "the program crashed; `calltape stack` shows its traced calls, and --crash-stacks gives the rest");
  }
}

}  // namespace calltape
