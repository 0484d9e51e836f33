#include <memory>

#include "tools/analysis/quantities.h"
#include "tools/cli/commands.h"
#include "tools/record/record.h"

namespace calltape {
namespace {

constexpr const char* kRecordExamples = R"(Ends with the program's status, or 128+N if signal N killed it.

Examples:
  calltape record -- ./server --port 80
  calltape record -o tests.tape -- make check     one tape for every traced process
  calltape record --exact -- ./parser input.txt   time every event, at a higher cost per call)";

}  // namespace

void declare_record(Command& command) {
  const auto options = std::make_shared<RecordOptions>();
  command.usage("[OPTIONS] -- PROGRAM [ARGS...]");
  command.examples(kRecordExamples);
  command.program(options->command);
  command.text("-o,--output", "FILE", options->output,
               "The tape to write (default: " + options->output + ")");
  command.flag("--exact", options->exact, "Read the clock at every event");
  command.parsed("--ring", "SIZE", options->ring_bytes, parse_size,
                 "Keep only this much of each thread's newest events, as in 16M");
  command.parsed("--backlog", "SIZE", options->backlog_bytes, parse_size,
                 "How far a process may run ahead of the recorder (default: 4M)");
  command.action = [options] {
    if (options->command.empty()) throw UsageError("name the program to record");
    return record(*options);
  };
}

}  // namespace calltape
