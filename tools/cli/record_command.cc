#include <absl/strings/numbers.h>
#include <fmt/core.h>

#include <cstdlib>
#include <memory>

#include "runtime/core/chunk.h"
#include "tools/cli/commands.h"
#include "tools/record/record.h"
#include "tools/text/quantities.h"

namespace calltape {
namespace {

constexpr const char* kRecordExamples = R"(Ends with the program's status, or 128+N if signal N killed it.

Examples:
  calltape record -- ./server --port 80
  calltape record -o tests.tape -- make check     one tape for every traced process
  calltape record --exact -- ./parser input.txt   time every event, at a higher cost per call
  calltape record --ring 16M -- ./server          keep only the newest events
  calltape record --slow 'handle>5ms' -- ./server keep only the slowest calls, and what went on during them)";

uint64_t parse_chunks_size(const std::string& text) {
  const uint64_t bytes = parse_size(text);
  if (bytes >= runtime::kChunkBytes) return bytes;
  throw std::runtime_error(
      fmt::format("'{}' is too small: give at least {}K", text, runtime::kChunkBytes / 1024));
}

constexpr const char* kSampleRateVariable = "CALLTAPE_SAMPLE_RATE";

uint32_t parse_sample_rate(const std::string& text) {
  constexpr uint32_t kHighestRate = 20'000;
  uint32_t rate = 0;
  if (absl::SimpleAtoi(text, &rate) && rate <= kHighestRate) return rate;
  throw std::runtime_error(fmt::format("'{}' is not a whole number from 0 to {}", text, kHighestRate));
}

// The options, and the words that have yet to be checked.
struct RecordRequest {
  RecordOptions options;
  std::vector<std::string> slow;
  std::array<std::vector<std::string>, kSwitchOptions.size()> patterns;
  std::optional<uint32_t> worst;
  std::optional<uint64_t> slow_bytes;
};

int run_record(RecordRequest& request) {
  RecordOptions& options = request.options;
  for (const std::string& rule : request.slow) {
    try {
      options.slow.push_back(parse_slow_rule(rule));
    } catch (const std::runtime_error& error) {
      throw UsageError(std::string("--slow: ") + error.what());
    }
  }
  if (options.slow.empty() && (request.worst || request.slow_bytes))
    throw UsageError("--worst and --slow-size need --slow");
  options.worst = request.worst.value_or(options.worst);
  options.slow_bytes = request.slow_bytes.value_or(options.slow_bytes);
  for (size_t index = 0; index < kSwitchOptions.size(); ++index) {
    for (const std::string& pattern : request.patterns[index]) {
      const std::string_view fault = options.switches.add(kSwitchOptions[index].kind, pattern);
      if (!fault.empty())
        throw UsageError(fmt::format("{}: '{}' {}", kSwitchOptions[index].name, pattern, fault));
    }
  }
  if (const char* text = std::getenv(kSampleRateVariable);
      text != nullptr && *text != '\0' && !options.sample_rate) {
    try {
      options.sample_rate = parse_sample_rate(text);
    } catch (const std::runtime_error& error) {
      throw UsageError(fmt::format("{}: {}", kSampleRateVariable, error.what()));
    }
  }
  if (options.command.empty()) throw UsageError("name the program to record");
  return record(options);
}

}  // namespace

void declare_record(Command& command) {
  const auto request = std::make_shared<RecordRequest>();
  RecordOptions* options = &request->options;
  command.usage("[OPTIONS] -- PROGRAM [ARGS...]");
  command.examples(kRecordExamples);
  command.program(options->command);
  command.text("-o,--output", "FILE", options->output,
               "The tape to write (default: " + options->output + ")");
  command.flag("--exact", options->exact, "Read the clock at every event");
  command.parsed(
      "--sample-rate", "N", options->sample_rate, parse_sample_rate,
      fmt::format("CPU samples a second, or 0 for none and no context switches (default: ${} or {})",
                  kSampleRateVariable, kUsualSampleRate));
  command.flag("--crash-stacks", options->crash_stacks,
               "Give the program a handler for faults, which saves all stacks for `calltape stack`");
  command.parsed("--backlog", "SIZE", options->backlog_bytes, parse_size,
                 "How far a process may run ahead of the recorder (default: 4M; 16M with --ring or --slow)");

  command.group("What to keep");
  command.parsed("--ring", "SIZE", options->ring_bytes, parse_chunks_size,
                 "Only this much of each thread's newest events, as in 16M");
  command.repeated("--slow", "'PAT>TIME'", request->slow,
                   "Only what all threads did during the calls that take longer");
  command.parsed("--worst", "N", request->worst, parse_count, "How many calls for each --slow (default: 10)");
  command.parsed("--slow-size", "SIZE", request->slow_bytes, parse_chunks_size,
                 "The most for one of them (default: 64M)");

  command.group("What to record");
  command.flag("--off", options->off, "Start switched off, for `calltape on` or calltape_start()");
  for (size_t index = 0; index < kSwitchOptions.size(); ++index)
    command.repeated(kSwitchOptions[index].name, "PAT", request->patterns[index], kSwitchOptions[index].help);
  command.action = [request] { return run_record(*request); };
}

}  // namespace calltape
