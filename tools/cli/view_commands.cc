// The options and help of the commands that show tapes.
#include <fmt/format.h>

#include <filesystem>
#include <fstream>
#include <memory>

#include "tools/cli/commands.h"
#include "tools/cli/view_options.h"
#include "tools/text/quantities.h"
#include "tools/views/views.h"

namespace calltape {
namespace {

constexpr const char* kReportExamples = R"(Examples:
  calltape report --sort cpu --top 20           the functions that do the work, traced or not
  calltape report --sort self --top 20          where the time went, waiting included
  calltape report --sort max --min-time 1ms     the slowest single calls
  calltape report --function handle_request     only the time under one function
  calltape report --by-thread --library-calls   each thread, with its calls to read, malloc and the like
  calltape report --histogram handle_request    how its durations are spread
  calltape report --stack                       how much stack each thread used, and where
  calltape report --suggest-rules > trace.rules what to skip, for `calltape cc --rules trace.rules`)";

constexpr const char* kReplayExamples = R"(Examples:
  calltape replay --depth 3                                  the outline of the run
  calltape replay --function handle_request --min-time 5ms   the slow requests, and what was slow in them
  calltape replay --where 'key=al*' --where 'return<0'       the calls with these values
  calltape replay --time 1.2s..1.3s --thread 'worker*'       one moment, on some threads
  calltape replay --no-library --no-fold | less              each call of your own code)";

constexpr const char* kGraphExamples = R"(Examples:
  calltape graph --function ip_input --depth 2   one function's callers and callees
  calltape graph --no-library                    your own code, also where a library calls it back
  calltape graph --json | jq '.edges[] | select(.kind == "indirect")')";

constexpr const char* kExplainExamples = R"(Examples:
  calltape explain                          the worst outliers, or the calls that `record --slow` kept
  calltape explain run.tape handle_request  the slowest calls of one function
  calltape explain --thread worker --top 10 more of them, on some threads

Build with `calltape cc --calls 'pthread_mutex_*'` to learn who held a lock that a call waited for.)";

constexpr const char* kDiffExamples = R"(Examples:
  calltape diff old.tape new.tape                   what changed?
  calltape diff old-*.tape --vs new-*.tape          several runs a side tell changes from noise better
  calltape diff old.tape new.tape --fail-on 'edges,calls>10%,time>20%'

The checks are new, lost, retargeted, edges (all three), sequence, calls and time. The last two take a
limit, as in 'calls>100' or 'time>5ms'. The status is 3 if one fails, and 4 if a tape lacks events.)";

constexpr const char* kStackExamples = R"(Examples:
  calltape stack server.4711.tape              where each thread was when the program crashed
  calltape snapshot 4711 && calltape stack     the same for a process that hangs
  calltape stack --last 50 --thread 4712       one thread, with more of the calls that led there
  calltape stack --binaries sysroot board.tape a tape from another machine)";

constexpr const char* kInfoExamples = R"(Examples:
  calltape info
  calltape info --json server.1234.tape)";

// A function may share its name with a file, such as the program itself, so existence is not enough.
bool names_a_tape(const std::string& word) {
  if (word.ends_with(".tape") || word.starts_with('/') || word.starts_with("./")) return true;
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(word, ignored)) return false;
  std::string start(16, '\0');
  std::ifstream(word, std::ios::binary).read(start.data(), static_cast<std::streamsize>(start.size()));
  return start.find("\bcalltape") != std::string::npos;  // The header's magic, after its length.
}

uint32_t parse_last(const std::string& text) {
  constexpr uint32_t kMostLastCalls = 1'000'000;
  const uint32_t count = text == "0" ? 0 : parse_count(text);
  if (count > kMostLastCalls)
    throw std::runtime_error(
        fmt::format("at most {}; `calltape replay` shows all", format_count(kMostLastCalls)));
  return count;
}

}  // namespace

void declare_report(Command& command) {
  const auto view = std::make_shared<ViewOptions>();
  const auto options = std::make_shared<ReportOptions>();
  declare_tapes(command, *view);
  declare_style(command, *view);
  command.choice("-s,--sort", "KEY", options->sort,
                 {{"total", SortKey::kTotal},
                  {"self", SortKey::kSelf},
                  {"cpu", SortKey::kCpu},
                  {"calls", SortKey::kCalls},
                  {"median", SortKey::kMedian},
                  {"p99", SortKey::kP99},
                  {"max", SortKey::kMax},
                  {"name", SortKey::kName}},
                 "Sort by");
  command.parsed("--top", "N", options->top, parse_count,
                 "Show only the first N rows of each table, or N rules");
  command.flag("--by-thread", options->by_thread, "Show a table for each thread");
  command.group("In place of the table");
  command.option(
      "--histogram", "PAT", [=](const std::string& pattern) { options->histogram = pattern; },
      "Show how the durations of these functions are spread");
  command.flag("--stack", options->stack, "Show each thread's deepest use of its stack");
  command.flag("--suggest-rules", options->suggest_rules, "Print rules that make tracing cheaper");
  declare_filters(command, *view, kReportExamples);
  command.action = [=] {
    show_report(*view, *options);
    return 0;
  };
}

void declare_replay(Command& command) {
  const auto view = std::make_shared<ViewOptions>();
  const auto no_fold = std::make_shared<bool>();
  declare_tapes(command, *view);
  declare_style(command, *view);
  command.flag("--no-fold", *no_fold, "Show repeated calls one by one");
  declare_filters(command, *view, kReplayExamples);
  command.action = [=] {
    show_replay(*view, !*no_fold);
    return 0;
  };
}

void declare_graph(Command& command) {
  const auto view = std::make_shared<ViewOptions>();
  declare_tapes(command, *view);
  declare_style(command, *view);
  declare_filters(command, *view, kGraphExamples);
  command.action = [=] {
    show_graph(*view);
    return 0;
  };
}

void declare_explain(Command& command) {
  const auto view = std::make_shared<ViewOptions>();
  const auto top = std::make_shared<std::optional<uint32_t>>();
  command.usage("[OPTIONS] [TAPE...] [PAT]");
  declare_tapes(command, *view);
  declare_style(command, *view);
  command.parsed("--top", "N", *top, parse_count,
                 "Explain up to N calls (default: 3, or all that were kept)");
  declare_filters(command, *view, kExplainExamples);
  command.action = [=] {
    std::optional<std::string> pattern;
    if (!view->tapes.empty() && !names_a_tape(view->tapes.back())) {
      pattern = view->tapes.back();
      view->tapes.pop_back();
    }
    show_explanation(*view, pattern, *top);
    return 0;
  };
}

void declare_diff(Command& command) {
  const auto view = std::make_shared<ViewOptions>();
  const auto options = std::make_shared<DiffOptions>();
  command.usage("[OPTIONS] A B\n       calltape diff [OPTIONS] A... --vs B...");
  command.arguments("TAPE", view->tapes, "The old run and the new one; with --vs, the old runs");
  command.arguments("--vs", options->second_side, "The new runs");
  declare_style(command, *view);
  command.parsed("--top", "N", options->top, parse_count,
                 "Show N rows of each list (default: 10; all in JSON)");
  command.repeated("--fail-on", "CHECKS", options->checks, "End with status 3 on such a difference");
  declare_filters(command, *view, kDiffExamples);
  command.action = [=] { return show_diff(*view, *options); };
}

void declare_stack(Command& command) {
  const auto options = std::make_shared<StackOptions>();
  command.examples(kStackExamples);
  declare_tapes(command, options->view);
  command.parsed("--last", "N", options->last, parse_last,
                 "How many of each thread's last calls to show (default: 8)");
  command.repeated("--thread", "PAT", options->threads,
                   "Only the thread with this id, or those with such a name");
  command.repeated("--binaries", "FOLDER", options->binary_folders,
                   "Also look for binaries and debug files here: by name, by build id, or as in a sysroot");
  declare_style(command, options->view);
  command.action = [options] {
    for (const std::string& folder : options->binary_folders) {
      if (std::error_code error; !std::filesystem::is_directory(folder, error))
        throw UsageError(fmt::format("--binaries: {} is no folder", folder));
    }
    show_stacks(*options);
    return 0;
  };
}

void declare_info(Command& command) {
  const auto view = std::make_shared<ViewOptions>();
  declare_tapes(command, *view);
  declare_style(command, *view);
  command.examples(kInfoExamples);
  command.action = [=] {
    show_info(*view);
    return 0;
  };
}

}  // namespace calltape
