#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <memory>

#include "tools/cli/commands.h"
#include "tools/cli/view_options.h"
#include "tools/export/destination.h"
#include "tools/export/formats.h"
#include "tools/page/page.h"
#include "tools/record/record.h"
#include "tools/text/quantities.h"
#include "tools/views/endings.h"
#include "tools/views/query.h"

namespace calltape {
namespace {

namespace fs = std::filesystem;

constexpr const char* kExportExamples = R"(Examples:
  calltape export                                   one web page, calltape.html
  calltape export -o run.pftrace --min-time 10us    a timeline for ui.perfetto.dev
  calltape export -o run.pb.gz                      a profile for pprof
  calltape export --format dot -f parse -o - | dot -Tsvg > parse.svg)";

struct Format {
  std::string_view name;
  std::string_view default_output;
  std::array<std::string_view, 3> marks;  // How the names of its files begin or end.
  std::string_view opened_by;             // `{}` is the path.
  bool binary;
  void (*write)(const ExportJob&, Output&);  // Null for CTF, which is a folder.
};

// The first is the default.
constexpr std::array kFormats = {
    Format{"html", "calltape.html", {".html", ".htm"}, "xdg-open {}", false, write_page},
    Format{"perfetto",
           "calltape.pftrace",
           {".pftrace", ".perfetto-trace", ".perfetto"},
           "https://ui.perfetto.dev",
           true,
           write_perfetto},
    Format{"chrome", "calltape.json", {".json"}, "https://ui.perfetto.dev", false, write_chrome},
    Format{"pprof", "calltape.pb.gz", {".pb.gz", ".pprof"}, "go tool pprof -http=: {}", true, write_pprof},
    Format{"folded",
           "calltape.folded",
           {".folded", ".collapsed"},
           "flamegraph.pl --countname ns {} > flame.svg",
           false,
           write_folded},
    Format{
        "callgrind", "callgrind.out", {"callgrind.", ".callgrind"}, "kcachegrind {}", false, write_callgrind},
    Format{"gmon", "gmon.out", {"gmon.", ".gmon"}, "gprof PROGRAM {}", true, write_gmon},
    Format{"ctf", "calltape.ctf", {".ctf"}, "babeltrace2 {}", true, nullptr},
    Format{"dot", "calltape.dot", {".dot", ".gv"}, "dot -Tsvg {} > graph.svg", false, write_dot},
};

constexpr Format kGprofSymbols = {"symbols", "", {}, "", false, write_gmon_symbols};

struct ExportOptions {
  ViewOptions view;
  const Format* format = nullptr;
  std::string output;
  bool no_source = false;
  std::vector<std::string> source_folders;
  std::string symbols;
  Weight weight = Weight::kAuto;
};

std::string format_names() {
  std::string list;
  for (const Format& format : kFormats) list += fmt::format("{}{}", list.empty() ? "" : ", ", format.name);
  return list;
}

const Format* parse_format(const std::string& name) {
  const auto* format = std::ranges::find(kFormats, name, &Format::name);
  if (format == kFormats.end()) throw std::runtime_error("'" + name + "' is none of " + format_names());
  return format;
}

const Format& format_of(const std::string& output) {
  if (output.empty()) return kFormats.front();
  const std::string name = fs::path(output.substr(0, output.find_last_not_of('/') + 1)).filename();
  const auto ends = [&name](std::string_view mark) { return mark.starts_with('.') && name.ends_with(mark); };
  const auto begins = [&name](std::string_view mark) {
    return mark.ends_with('.') && name.starts_with(mark);
  };
  // The end goes first: callgrind.dot is a graph.
  for (const Format& format : kFormats) {
    if (std::ranges::any_of(format.marks, ends)) return format;
  }
  for (const Format& format : kFormats) {
    if (std::ranges::any_of(format.marks, begins)) return format;
  }
  throw UsageError(
      fmt::format("'{}' does not tell the format. Add --format with one of {}", output, format_names()));
}

void protect_tapes(std::string_view option, const std::string& output,
                   const std::vector<std::string>& tapes) {
  for (const std::string& tape : tapes) {
    std::error_code missing;
    if (fs::equivalent(tape, output == "-" ? "/dev/stdout" : output, missing))
      throw std::runtime_error(fmt::format("the output would overwrite the tape {}", tape));
  }
  if (output.ends_with(".tape"))
    throw UsageError(fmt::format("{} names a file to write, and {} is the name of a tape", option, output));
}

void check_format_options(const ExportOptions& options, const Format& format, const std::string& output) {
  if (!options.source_folders.empty() && format.write != write_page)
    throw UsageError("--source-dir is only for the format html");
  for (const std::string& folder : options.source_folders) {
    if (!fs::is_directory(folder)) throw UsageError(fmt::format("--source-dir: {} is not a folder", folder));
  }
  const std::array weighed = {write_page, write_pprof, write_folded, write_gmon};
  if (options.weight != Weight::kAuto && std::ranges::count(weighed, format.write) == 0)
    throw UsageError("--weight is only for the formats html, pprof, folded and gmon");
  if (options.symbols.empty()) return;
  if (format.write != write_gmon) throw UsageError("--symbols is only for the format gmon");
  const auto place = [](const std::string& path) { return fs::weakly_canonical(fs::absolute(path)); };
  if (options.symbols == "-" || place(options.symbols) == place(output))
    throw UsageError("--symbols needs a file of its own");
  protect_tapes("--symbols", options.symbols, options.view.tapes);
}

std::vector<ExportedEnding> endings_of(const Query& query) {
  std::vector<ExportedEnding> endings;
  for (EndingLine& line : ending_lines(query)) endings.push_back({std::move(line.text), line.failed});
  return endings;
}

uint64_t write_through(const Format& format, const ExportJob& job, ByteConsumer consumer) {
  Output out(std::move(consumer));
  format.write(job, out);
  out.flush();
  return out.size();
}

uint64_t write_file(const Format& format, const ExportJob& job, const std::string& output) {
  if (format.write == nullptr) return write_ctf(job, output);
  Destination destination(output, Destination::Kind::kFile);
  AppendedFile file(destination.path(), output);
  const uint64_t size = write_through(format, job, [&file](std::string_view bytes) { file.write(bytes); });
  file.close();
  destination.commit();
  return size;
}

void run_export(ExportOptions options) {
  if (options.output == "/dev/stdout") options.output = "-";
  const Format& format = options.format != nullptr ? *options.format : format_of(options.output);
  const std::string output = options.output.empty() ? std::string(format.default_output) : options.output;
  if (options.view.tapes.empty()) options.view.tapes = {RecordOptions().output};
  protect_tapes("-o", output, options.view.tapes);
  check_format_options(options, format, output);
  if (output == "-" && format.write == nullptr)
    throw UsageError(fmt::format("{} is a folder of files, so it cannot go to standard output", format.name));
  if (output == "-" && format.binary && isatty(STDOUT_FILENO) == 1)
    throw UsageError(fmt::format("{} is a binary format, and standard output is a terminal", format.name));

  uint64_t size = 0;
  Query::run(options.view, Untraced::kIndirectTargets, [&](Query& query) {
    if (options.weight == Weight::kCpu) require_samples(query.catalog().sampling, "--weight cpu");
    const bool shares_terminal = output == "-" && isatty(STDOUT_FILENO) == 1;
    const ExportJob job{
        .catalog = query.catalog(),
        .schedule = query.trace().schedule(),
        .names = query.names(),
        .filters = options.view.filters,
        .tapes = options.view.tapes,
        .library_calls = options.view.library_calls,
        .no_source = options.no_source,
        .source_folders = options.source_folders,
        .own_symbols = !options.symbols.empty(),
        .weight = options.weight,
        .read = [&](CallSink& sink) { query.read(sink, !shares_terminal); },
        .read_both = [&](CallSink& sink,
                         CallSink& other) { query.read(sink, !shares_terminal, {.other_sink = &other}); },
        .problems = [&] { return query.problems(); },
        .endings = [&] { return endings_of(query); },
        .warn = print_warning};
    if (job.own_symbols) write_file(kGprofSymbols, job, options.symbols);
    size = output == "-" ? write_through(format, job, write_output) : write_file(format, job, output);
  });
  if (output != "-" && isatty(STDERR_FILENO) == 1) {
    const std::string files = options.symbols.empty() ? output : output + " -S " + options.symbols;
    print_warning(fmt::format("wrote {} ({}). To open it: {}", output, format_size(size),
                              fmt::format(fmt::runtime(format.opened_by), files)));
  }
}

}  // namespace

void declare_export(Command& command) {
  const auto options = std::make_shared<ExportOptions>();
  declare_tapes(command, options->view);
  command.text("-o,--output", "OUT", options->output, "The file to write, or - for standard output");
  command.parsed("--format", "FORMAT", options->format, parse_format,
                 format_names() + " (default: by the name of OUT)");
  command.flag("--full-names", options->view.full_names,
               "Write C++ names with all template arguments and parameters");
  command.choice("--weight", "TIME", options->weight,
                 {{"auto", Weight::kAuto}, {"cpu", Weight::kCpu}, {"wall", Weight::kWall}},
                 "The time in flame graphs, pprof and gmon; auto is cpu if there are enough samples");
  command.flag("--no-source", options->no_source, "Keep source lines out of the html page");
  command.repeated("--source-dir", "DIR", options->source_folders, "Look here for the html page's sources");
  command.text("--symbols", "FILE", options->symbols,
               "With gmon: also write the names of all functions, for `gprof -S FILE`");
  declare_filters(command, options->view, kExportExamples);
  command.action = [=] {
    run_export(*options);
    return 0;
  };
}

}  // namespace calltape
