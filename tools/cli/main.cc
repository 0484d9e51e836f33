// The calltape command.
#include <exception>
#include <string>
#include <vector>

#include "tools/cli/commands.h"
#include "tools/driver/driver.h"
#include "tools/views/terminal.h"

namespace {

constexpr const char* kMainExamples = R"(Examples:
  calltape cc gcc -O2 server.c -o server    build with tracing (or: make CC="calltape cc gcc")
  calltape record -- ./server --port 80     run it, and write calltape.tape
  calltape report                           where did the time go?
  calltape replay --min-time 1ms            what happened, in order?
  calltape graph --function ip_input        who calls whom, and through which pointers?

`calltape COMMAND --help` has each command's options and more examples.)";

int run(const std::vector<std::string>& words) {
  // These two take a compiler's command line, and one of them runs for each file of a build.
  if (!words.empty() && words.front() == "cc")
    return calltape::run_compiler({words.begin() + 1, words.end()});
  if (!words.empty() && words.front() == "flags")
    return calltape::print_flags({words.begin() + 1, words.end()});
  return calltape::run_command(
      {
          {"cc", "Compile or link with tracing", nullptr},
          {"flags", "Print the flags that `cc` would add", nullptr},
          {"record", "Run a program and write its calls to a tape", calltape::declare_record},
          {"snapshot", "Take a tape from a running process or a core file", calltape::declare_snapshot},
          {"on", "Switch recording on in a running process", calltape::declare_on},
          {"off", "Switch it off", calltape::declare_off},
          {"report", "Show calls and times per function", calltape::declare_report},
          {"replay", "Show the calls in order, as a tree", calltape::declare_replay},
          {"graph", "Show callers, callees and the targets of pointers", calltape::declare_graph},
          {"explain", "Say why the slowest calls were slow", calltape::declare_explain},
          {"diff", "Compare two runs", calltape::declare_diff},
          {"stack", "Show each thread's stack at a crash or a snapshot", calltape::declare_stack},
          {"info", "Show what a tape holds, and what it lacks", calltape::declare_info},
          {"export", "Write a web page, or the format of another tool", calltape::declare_export},
      },
      kMainExamples, words);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return run({argv + 1, argv + argc});
  } catch (const calltape::OutputClosed&) {
    return 0;
  } catch (const std::exception& error) {
    calltape::print_error(error.what());
    return 1;
  }
}
