// What a format is given. A format is a function `void write_x(const ExportJob& job, Output& out)`, which
// throws std::runtime_error, with a message for the user, if it cannot be written.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "tools/calls/call_stream.h"
#include "tools/calls/schedule.h"
#include "tools/filter/selection.h"
#include "tools/text/display_names.h"
#include "tools/text/output.h"

namespace calltape {

struct ExportedEnding {
  std::string text;  // `server (pid 12) died of SIGSEGV in parse <- serve <- main`
  bool failed = false;
};

// The time that a profile shows. Left to itself, it is CPU time if the samples give a true picture.
enum class Weight : uint8_t { kAuto, kCpu, kWall };

struct ExportJob {
  const Catalog& catalog;
  const Schedule& schedule;
  const DisplayNames& names;
  const FilterOptions& filters;
  std::vector<std::string> tapes;  // Their paths.
  bool library_calls = false;
  bool no_source = false;                   // The text of source files must stay out.
  std::vector<std::string> source_folders;  // Where to look for them first.
  bool own_symbols = false;  // gprof gets its names from write_gmon_symbols(), and not from the binary.
  Weight weight = Weight::kAuto;
  // Streams the calls that pass the filters. It may be called again.
  std::function<void(CallSink&)> read;
  // The same for two sinks at once, on two threads.
  std::function<void(CallSink&, CallSink&)> read_both;
  // Call these two after reading. The command prints the problems, which are sentences on loss, damage and
  // filters that selected nothing. A format that has a place for them puts them in the file too.
  std::function<std::vector<std::string>()> problems;
  std::function<std::vector<ExportedEnding>()> endings;
  // Tells the user one sentence.
  std::function<void(std::string_view)> warn;

  // The thread's stretches off the processor during the calls that are shown, unless --min-time hides them.
  void for_each_span_off_cpu(ThreadId thread, TimeRange calls, auto visit) const {
    calltape::for_each_span_off_cpu(schedule.changes_of(thread), calls.from_ns, calls.to_ns,
                                    [&](const OffCpuSpan& span) {
                                      if (span.to_ns - span.from_ns >= filters.min_time_ns) visit(span);
                                    });
  }
};

}  // namespace calltape
