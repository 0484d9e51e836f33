// `calltape on` and `calltape off`.
#include <fmt/core.h>

#include <map>
#include <memory>

#include "tools/cli/commands.h"
#include "tools/live/process_memory.h"
#include "tools/live/recorder_snapshot.h"
#include "tools/live/switch_process.h"
#include "tools/text/quantities.h"
#include "tools/views/terminal.h"

namespace calltape {
namespace {

using Kind = runtime::SwitchRules::Kind;

constexpr const char* kOnExamples =
    R"(The options replace the patterns that the process had. PAT is a shell pattern for a short name ('net::*') or
a file ('file:net/*.c'). Only the process's owner can switch it.

Examples:
  CALLTAPE=off ./server &                    start switched off
  calltape on 4711                           record everything
  calltape on 4711 --only 'handle_*'         only these functions
  calltape on 4711 --stop-at log_error       keep what led up to the next error
  calltape snapshot 4711                     take the tape)";

constexpr const char* kOffExamples = R"(What was recorded stays, for `calltape snapshot`.

Examples:
  calltape off 4711                     everything
  calltape off 4711 --only 'hash_*'     only these functions)";

struct SwitchOptions {
  std::vector<std::string> pids;
  std::map<Kind, std::vector<std::string>> patterns;
};

std::string describe(const SwitchOutcome& outcome) {
  std::string text = outcome.on ? "recording" : outcome.waiting ? "waiting to record" : "not recording";
  if (outcome.on || outcome.waiting) {
    text += outcome.functions_on == outcome.functions ? " all "
                                                      : " " + format_count(outcome.functions_on) + " of ";
    text += count_of(outcome.functions, "function");
  }
  return outcome.patched ? text
                         : text + "; its code cannot be written, so hooks that are off still take time";
}

// Goes on after a failure, so that one worker that has ended does not leave the others as they were.
int switch_all(const SwitchOptions& options, SwitchRequest::Action action) {
  if (options.pids.empty()) throw UsageError("name the process, by its id");
  SwitchRequest request{action, {}};
  for (const auto& [kind, patterns] : options.patterns) {
    for (const std::string& pattern : patterns) request.rules.push_back({kind, pattern});
  }
  for (const std::string& pid : options.pids) {
    if (!parse_pid(pid)) throw UsageError("'" + pid + "' is not a process id");
  }
  int status = 0;
  const auto attempt = [&status](auto work) {
    try {
      work();
    } catch (const std::runtime_error& error) {
      print_error(error.what());
      status = 1;
    }
  };
  for (const std::string& text : options.pids) {
    attempt([&] {
      const pid_t named = *parse_pid(text);
      const std::vector<pid_t> pids = processes_recorded_by(named).value_or(std::vector{named});
      if (pids.empty())
        throw std::runtime_error("process " + text +
                                 " is a recorder, and no traced program runs under it now");
      for (const pid_t pid : pids)
        attempt([&] {
          write_output(fmt::format("process {}: {}\n", pid, describe(switch_process(pid, request))));
        });
    });
  }
  return status;
}

std::shared_ptr<SwitchOptions> declare_pids(Command& command, const char* examples) {
  auto options = std::make_shared<SwitchOptions>();
  command.usage("[OPTIONS] PID...");
  command.examples(examples);
  command.arguments("PID", options->pids, "Traced processes, or a `calltape record` for all of its own");
  return options;
}

}  // namespace

void declare_on(Command& command) {
  const auto options = declare_pids(command, kOnExamples);
  command.repeated("--only", "PAT", options->patterns[Kind::kOnly], "Record only these functions");
  command.repeated("--skip", "PAT", options->patterns[Kind::kSkip], "Record all but these");
  command.repeated("--start-at", "PAT", options->patterns[Kind::kStart],
                   "Wait until such a function is called");
  command.repeated("--stop-at", "PAT", options->patterns[Kind::kStop], "Stop when such a function is called");
  command.action = [options] { return switch_all(*options, SwitchRequest::Action::kOn); };
}

void declare_off(Command& command) {
  const auto options = declare_pids(command, kOffExamples);
  command.repeated("--only", "PAT", options->patterns[Kind::kSkip], "Switch off only these functions");
  command.action = [options] {
    const bool all = options->patterns[Kind::kSkip].empty();
    return switch_all(*options, all ? SwitchRequest::Action::kOff : SwitchRequest::Action::kAddRules);
  };
}

}  // namespace calltape
