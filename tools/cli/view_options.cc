#include "tools/cli/view_options.h"

#include "tools/record/record.h"
#include "tools/text/quantities.h"

namespace calltape {
namespace {

constexpr const char* kPatternHelp =
    R"(PAT is a shell pattern for a short or full name ('net::*', 'scale(int)') or a file ('file:net/*.c').
A time marked ~ is an estimate.

)";

}  // namespace

void declare_tapes(Command& command, ViewOptions& options) {
  command.arguments("TAPE", options.tapes, "Tapes to read as one (default: " + RecordOptions().output + ")");
}

void declare_style(Command& command, ViewOptions& options) {
  command.flag("--json", options.json, "Print JSON");
  command.flag("--full-names", options.full_names,
               "Show C++ names with all template arguments and parameters");
  command.choice("--color", "WHEN", options.color,
                 {{"auto", ColorMode::kAuto}, {"always", ColorMode::kAlways}, {"never", ColorMode::kNever}},
                 "Use colour");
}

void declare_filters(Command& command, ViewOptions& options, const std::string& examples) {
  FilterOptions& filters = options.filters;
  command.examples(kPatternHelp + examples);
  command.group("Filters");
  command.repeated("-f,--function", "PAT", filters.functions,
                   "Only calls of these functions, and all beneath them");
  command.repeated("--where", "TEST", filters.value_tests,
                   "Only calls with such a value, and all beneath them, as in 'id=7' or 'return<0'");
  command.repeated("--hide", "PAT", filters.hidden, "Leave these functions out, but keep what they call");
  command.repeated("--thread", "PAT", filters.threads,
                   "Only the thread with this id, or those with such a name");
  command.parsed("-d,--depth", "N", filters.depth, parse_count, "Only the first N levels of calls");
  command.parsed("--min-time", "TIME", filters.min_time_ns, parse_duration,
                 "Only calls that took at least this long, as in 10us");
  command.parsed("--time", "FROM..TO", filters.range, parse_time_range,
                 "Only this part of the tape, as in 1s..1.5s, ..20ms or 2s..");
  command.flag("--no-library", filters.no_library,
               "Leave out system headers and untraced code, but keep their callbacks");
  command.flag("--library-calls", options.library_calls, "Show calls into untraced code as calls");
}

}  // namespace calltape
