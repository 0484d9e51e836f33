#include <fmt/core.h>

#include <filesystem>
#include <memory>

#include "tools/cli/commands.h"
#include "tools/firmware/convert.h"
#include "tools/firmware/program.h"
#include "tools/live/flight_snapshot.h"
#include "tools/live/recorder_snapshot.h"
#include "tools/text/json_writer.h"
#include "tools/text/quantities.h"
#include "tools/text/safe_text.h"
#include "tools/views/terminal.h"

namespace calltape {
namespace {

constexpr const char* kDefaultOutput = "calltape.tape";

constexpr const char* kSnapshotExamples =
    R"(The process is neither stopped nor signalled. Only its owner can take a snapshot.

Examples:
  calltape snapshot 4711                 the newest events of each thread of a traced process
  calltape snapshot 4711 -o now.tape     under `calltape record`: all that the recorder holds
  calltape snapshot core.4711            the last events before a crash
  calltape snapshot console.log --elf firmware.elf       firmware's dump, log or RAM image
  calltape snapshot tcp://board:7000 --elf firmware.elf  what it sends, until it ends or you press Ctrl-C)";

struct SnapshotOptions {
  std::vector<std::string> sources;
  std::optional<std::string> output;
  std::vector<std::string> binaries;
  std::optional<std::string> elf;
  std::optional<uint64_t> clock_hz;
  bool json = false;
};

// Returns what it was taken from, as well.
std::pair<SnapshotFacts, std::string_view> take_snapshot(const SnapshotOptions& options) {
  const std::string& source = options.sources.front();
  const std::string output = options.output.value_or(kDefaultOutput);
  if (options.elf) {
    for (const std::string& input : {source, *options.elf}) {
      if (std::error_code error; std::filesystem::equivalent(input, output, error))
        throw UsageError("the tape would replace " + input + "; give another -o");
    }
    const firmware::Program program = firmware::read_program(*options.elf);
    return {{output, firmware::convert({source, output, options.clock_hz}, program)}, "firmware"};
  }
  if (options.clock_hz || source == "-" || source.starts_with("tcp://"))
    throw UsageError("firmware needs --elf");
  const std::optional<pid_t> pid = parse_pid(source);
  if (!pid) {
    if (std::error_code error; std::filesystem::equivalent(source, output, error))
      throw UsageError("the tape would replace the core file; give another -o");
    return {snapshot_flight_recorder(CoreMemory(source), options.binaries, output), "core"};
  }
  if (const std::optional<std::string> path = snapshot_recorder(*pid, options.output))
    return {{*path, {}}, "recorder"};
  return {snapshot_flight_recorder(ProcessMemory(*pid, ProcessMemory::Access::kRead), output), "process"};
}

int run_snapshot(const SnapshotOptions& options) {
  if (options.sources.size() != 1)
    throw UsageError("name one process id, core file or source of firmware's events");
  const auto [facts, source] = take_snapshot(options);
  std::error_code no_file;
  const uint64_t bytes = std::filesystem::file_size(facts.path, no_file);
  for (const std::string& warning : facts.warnings) print_warning(warning);
  if (no_file) return 0;  // The tape may have gone to standard output.
  if (!options.json) {
    write_output(fmt::format("wrote {} ({})\n", printable(facts.path), format_size(bytes)));
    return 0;
  }
  std::string text;
  JsonWriter json(text);
  json.begin_object();
  json.field("tape", std::string_view(facts.path));
  json.field("bytes", bytes);
  json.field("source", source);
  json.field("warnings", facts.warnings);
  json.end_object();
  write_output(text + "\n");
  return 0;
}

}  // namespace

void declare_snapshot(Command& command) {
  const auto options = std::make_shared<SnapshotOptions>();
  command.usage("[OPTIONS] PID|CORE|FIRMWARE");
  command.examples(kSnapshotExamples);
  command.arguments("SOURCE", options->sources,
                    "A traced process, its `calltape record`, or its core file. With --elf: a file, a "
                    "device, - or tcp://HOST:PORT");
  command.option(
      "-o,--output", "FILE", [options](const std::string& path) { options->output = path; },
      "The tape to write (default: calltape.tape; under `record`, a new file beside its tape)");
  command.repeated("--binary", "FILE", options->binaries,
                   "A traced program or library that has moved since the core was written");
  command.option(
      "--elf", "FILE", [options](const std::string& path) { options->elf = path; },
      "The firmware that SOURCE comes from");
  command.parsed("--clock-hz", "RATE", options->clock_hz, parse_count,
                 "The rate of its clock, if it does not know that itself");
  command.flag("--json", options->json, "Say what was written as JSON");
  command.action = [options] { return run_snapshot(*options); };
}

}  // namespace calltape
