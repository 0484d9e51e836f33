#include "tools/cli/command_line.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <charconv>
#include <csignal>
#include <functional>
#include <iostream>
#include <stdexcept>
#include <utility>

#include "tools/analysis/quantities.h"
#include "tools/cli/output.h"
#include "tools/cli/views.h"
#include "tools/record/record.h"

namespace calltape {
namespace {

constexpr int kUsageError = 2;

constexpr const char* kMainExamples = R"(Examples:
  calltape cc gcc -O2 server.c -o server    build with tracing (or: make CC="calltape cc gcc")
  calltape record -- ./server --port 80     run it, and write calltape.tape
  calltape report                           where did the time go?
  calltape replay --min-time 1ms            what happened, in order?
  calltape graph --function ip_input        who calls whom, and through which pointers?

`calltape COMMAND --help` has each command's options and more examples.)";

constexpr const char* kRecordExamples = R"(Ends with the program's status, or 128+N if signal N killed it.

Examples:
  calltape record -- ./server --port 80
  calltape record -o tests.tape -- make check     one tape for every traced process
  calltape record --exact -- ./parser input.txt   time every event, at a higher cost per call)";

constexpr const char* kPatternHelp =
    R"(PAT is a shell pattern for a short or full name ('net::*', 'scale(int)') or a file ('file:net/*.c').
A time marked ~ is an estimate.

)";

constexpr const char* kReportExamples = R"(Examples:
  calltape report --sort self --top 20          the functions that do the work
  calltape report --sort max --min-time 1ms     the slowest single calls
  calltape report --function handle_request     only the time under one function
  calltape report --by-thread --library-calls   each thread, with its calls to read, malloc and the like)";

constexpr const char* kReplayExamples = R"(Examples:
  calltape replay --depth 3                                  the outline of the run
  calltape replay --function handle_request --min-time 5ms   the slow requests, and what was slow in them
  calltape replay --time 1.2s..1.3s --thread 'worker*'       one moment, on some threads
  calltape replay --no-library --no-fold | less              each call of your own code)";

constexpr const char* kGraphExamples = R"(Examples:
  calltape graph --function ip_input --depth 2   one function's callers and callees
  calltape graph --no-library                    your own code, also where a library calls it back
  calltape graph --json | jq '.edges[] | select(.kind == "indirect")')";

constexpr const char* kInfoExamples = R"(Examples:
  calltape info
  calltape info --json server.1234.tape)";

uint32_t parse_count(const std::string& text) {
  uint32_t count = 0;
  const char* end = text.data() + text.size();
  const auto [rest, error] = std::from_chars(text.data(), end, count);
  if (error != std::errc() || rest != end || count == 0) {
    throw std::runtime_error("'" + text + "' is not a whole number above zero");
  }
  return count;
}

// An option whose value `parse` turns into `target`, or rejects with std::runtime_error.
template <typename Value, typename Parser>
CLI::Option* add_parsed(CLI::App& command, const std::string& name, const std::string& placeholder,
                        Value& target, Parser parse, const std::string& help) {
  const auto store = [name, parse = std::move(parse), &target](const std::string& text) {
    try {
      target = parse(text);
    } catch (const std::runtime_error& error) {
      throw CLI::ValidationError(name.substr(name.find("--")), error.what());
    }
  };
  return command.add_option_function<std::string>(name, store, help)->type_name(placeholder);
}

// Each use takes one word, so that a tape may follow.
CLI::Option* add_repeated(CLI::App& command, const std::string& name, const std::string& placeholder,
                          std::vector<std::string>& values, const std::string& help) {
  return command.add_option(name, values, help)->allow_extra_args(false)->option_text(placeholder);
}

// The first choice is the default.
template <typename Value>
void add_choice(CLI::App& command, const std::string& name, const std::string& placeholder, Value& target,
                const std::vector<std::pair<std::string, Value>>& choices, const std::string& help) {
  std::string list;
  for (const auto& [word, value] : choices) list += list.empty() ? word + " (default)" : ", " + word;
  const auto parse = [choices, list](const std::string& text) {
    for (const auto& [word, value] : choices) {
      if (word == text) return value;
    }
    throw std::runtime_error("'" + text + "' is none of " + list);
  };
  add_parsed(command, name, placeholder, target, parse, help + ": " + list);
}

CLI::App* add_view(CLI::App& app, const std::string& name, const std::string& summary, ViewOptions& options) {
  CLI::App* command = app.add_subcommand(name, summary);
  command->add_option("TAPE", options.tapes, "Tapes to read as one (default: " + RecordOptions().output + ")")
      ->type_name("");
  command->add_flag("--json", options.json, "Print JSON");
  command->add_flag("--full-names", options.full_names,
                    "Show C++ names with all template arguments and parameters");
  add_choice(*command, "--color", "WHEN", options.color,
             {{"auto", ColorMode::kAuto}, {"always", ColorMode::kAlways}, {"never", ColorMode::kNever}},
             "Use colour");
  return command;
}

CLI::App* add_filtered_view(CLI::App& app, const std::string& name, const std::string& summary,
                            const std::string& examples, ViewOptions& options) {
  CLI::App& command = *add_view(app, name, summary, options)->footer(kPatternHelp + examples);
  FilterOptions& filters = options.filters;
  const auto add_patterns = [&](const char* option, std::vector<std::string>& patterns, const char* help) {
    return add_repeated(command, option, "PAT", patterns, help);
  };
  for (CLI::Option* option : {
           add_patterns("-f,--function", filters.functions,
                        "Only calls of these functions, and all beneath them"),
           add_patterns("--hide", filters.hidden, "Leave these functions out, but keep what they call"),
           add_patterns("--thread", filters.threads,
                        "Only the thread with this id, or those with such a name"),
           add_parsed(command, "-d,--depth", "N", filters.depth, parse_count,
                      "Only the first N levels of calls"),
           add_parsed(command, "--min-time", "TIME", filters.min_time_ns, parse_duration,
                      "Only calls that took at least this long, as in 10us"),
           add_parsed(command, "--time", "FROM..TO", filters.range, parse_time_range,
                      "Only this part of the tape, as in 1s..1.5s, ..20ms or 2s.."),
           add_repeated(command, "--where", "TEST", filters.value_tests,
                        "Only calls with such a value, and all beneath them, as in 'id=7' or 'return<0'"),
           command.add_flag("--no-library", filters.no_library,
                            "Leave out system headers and untraced code, but keep their callbacks"),
           command.add_flag("--library-calls", options.library_calls,
                            "Show calls into untraced code as calls"),
       }) {
    option->group("Filters");
  }
  return &command;
}

CLI::App* add_report(CLI::App& app, ViewOptions& view, ReportOptions& options) {
  CLI::App* command =
      add_filtered_view(app, "report", "Show calls and times per function", kReportExamples, view);
  add_choice(*command, "-s,--sort", "KEY", options.sort,
             {{"total", SortKey::kTotal},
              {"self", SortKey::kSelf},
              {"calls", SortKey::kCalls},
              {"median", SortKey::kMedian},
              {"p99", SortKey::kP99},
              {"max", SortKey::kMax},
              {"name", SortKey::kName}},
             "Sort by");
  add_parsed(*command, "--top", "N", options.top, parse_count, "Show only the first N rows of each table");
  command->add_flag("--by-thread", options.by_thread, "Show a table for each thread");
  command->add_flag("--suggest-rules", options.suggest_rules,
                    "Print the rules that would cut the most overhead and hide the least time");
  return command;
}

CLI::App* add_record(CLI::App& app, RecordOptions& options) {
  CLI::App* command = app.add_subcommand("record", "Run a program and write all its calls to a tape");
  command->footer(kRecordExamples);
  command->add_option("-o,--output", options.output, "The tape to write (default: " + options.output + ")")
      ->type_name("FILE");
  command->add_flag("--exact", options.exact, "Read the clock at every event");
  add_parsed(*command, "--ring", "SIZE", options.ring_bytes, parse_size,
             "Keep only this much of each thread's newest events, as in 16M");
  add_repeated(*command, "--slow", "RULE", options.slow,
               "Keep only what all threads did during slow calls, as in 'handle>5ms'");
  add_parsed(*command, "--worst", "N", options.worst, parse_count,
             "How many of the slowest calls to keep for each rule (default: 10)");
  add_parsed(*command, "--backlog", "SIZE", options.backlog_bytes, parse_size,
             "How far a process may run ahead of the recorder (default: 4M)");
  return command;
}

// Moves the program and its arguments out of `words`. CLI11 must not see them: it would rewrite some, such as
// `[a,b]`. They start after `--`, or at the first word that is neither an option nor its value.
std::vector<std::string> take_program(const CLI::App& record, std::vector<std::string>& words) {
  auto word = words.begin() + 1;
  while (word != words.end() && word->starts_with('-') && *word != "--") {
    const CLI::Option* option = record.get_option_no_throw(*word++);
    if (option != nullptr && option->get_items_expected_min() > 0 && word != words.end()) ++word;
  }
  std::vector<std::string> program(word != words.end() && *word == "--" ? word + 1 : word, words.end());
  words.erase(word, words.end());
  return program;
}

class HelpFormatter : public CLI::Formatter {
 public:
  HelpFormatter() {
    label("SUBCOMMAND", "COMMAND");
    label("Positionals", "Arguments");
    column_width(24);
  }

  std::string make_usage(const CLI::App* app, std::string name) const override {
    if (app->get_name() == "record") return "Usage: calltape record [OPTIONS] -- PROGRAM [ARGS...]\n";
    return Formatter::make_usage(app, std::move(name));
  }
};

int usage_error(const CLI::App& app, const std::string& message) {
  const std::vector<CLI::App*> chosen = app.get_subcommands();
  print_error(message + "\nSee `calltape " + (chosen.empty() ? "" : chosen.front()->get_name() + " ") +
              "--help`.");
  return kUsageError;
}

}  // namespace

int run_command_line(std::vector<std::string> words) {
  CLI::App app("calltape records the function calls of a C or C++ program, and shows them.", "calltape");
  app.formatter(std::make_shared<HelpFormatter>());
  app.set_version_flag("--version", "calltape " CALLTAPE_VERSION, "Print the version and exit");
  app.require_subcommand(0, 1)->footer(kMainExamples)->group("Commands");

  RecordOptions record_options;
  ViewOptions view;
  ReportOptions report_options;
  ReplayOptions replay_options;
  // Only for the list in the help: main() has run these two before it comes here.
  app.add_subcommand("cc", "Compile or link with tracing");
  app.add_subcommand("flags", "Print the flags that `cc` would add");
  const CLI::App* record_command = add_record(app, record_options);
  const CLI::App* report = add_report(app, view, report_options);
  CLI::App* replay =
      add_filtered_view(app, "replay", "Show the calls in order, as a tree", kReplayExamples, view);
  replay->add_flag("--no-fold", replay_options.no_fold, "Show repeated calls one by one");
  const CLI::App* graph = add_filtered_view(app, "graph", "Show callers, callees and the targets of pointers",
                                            kGraphExamples, view);
  add_view(app, "info", "Show what a tape holds, and what it lacks", view)->footer(kInfoExamples);

  if (words.empty()) {
    std::cerr << app.help();
    return kUsageError;
  }
  if (!words.front().starts_with('-') &&
      app.get_subcommands([&](CLI::App* command) { return command->check_name(words.front()); }).empty()) {
    return usage_error(app, "'" + words.front() + "' is not a command");
  }
  if (words.front() == "record") record_options.command = take_program(*record_command, words);
  try {
    std::ranges::reverse(words);  // CLI11 takes them from the back.
    app.parse(words);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    return usage_error(app, error.what());
  }
  if (app.get_subcommands().empty()) return usage_error(app, "name a command");

  if (record_command->parsed()) {
    if (record_options.command.empty()) return usage_error(app, "name the program to record");
    return record(record_options);
  }
  std::signal(SIGPIPE, SIG_IGN);  // Not earlier: a recorded program would inherit it.
  if (view.tapes.empty()) view.tapes = {record_options.output};
  if (report->parsed()) {
    show_report(view, report_options);
  } else if (replay->parsed()) {
    show_replay(view, replay_options);
  } else if (graph->parsed()) {
    show_graph(view);
  } else {
    show_info(view);
  }
  return 0;
}

}  // namespace calltape
