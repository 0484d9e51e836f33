#include "tools/driver/driver.h"

#include <fmt/format.h>

#include <filesystem>

#include "tools/driver/command_line.h"
#include "tools/driver/compiler.h"
#include "tools/driver/firmware_link.h"
#include "tools/driver/flags.h"
#include "tools/driver/linker/wrapping_link.h"
#include "tools/driver/options.h"
#include "tools/driver/parts.h"
#include "tools/driver/process.h"

namespace calltape {
namespace {

constexpr const char* kCcHelp = R"(Compile or link with calltape's plugin and runtime.

Usage: calltape cc [OPTIONS] COMPILER ARGS...

Options:
{}
Examples:
  calltape cc gcc -O2 -flto main.c -o app
  calltape cc --level binary --skip 'file:vendor/*' clang++-19 -O2 -c server.cc
  calltape cc aarch64-linux-gnu-gcc-12 -O2 main.c -o app
  make CC="calltape cc --rules $PWD/trace.rules ccache gcc"
)";

constexpr const char* kFlagsHelp =
    R"(Print the flags that trace a build. The one line serves compiling and linking.

Usage: calltape flags [OPTIONS] COMPILER [--target=TRIPLE]

Options:
  --plugin-only    Leave out the runtime, for a command that does not link.
{}
Examples:
  gcc -O2 main.c -o app $(calltape flags gcc)
  CFLAGS=$(calltape flags --level binary clang-19) make CC=clang-19
)";

constexpr const char* kSelectionHelp =
    R"(  --level LEVEL    source (default): every ordinary function, the same at any optimisation level.
                   binary: what is still a function after inlining; the lowest cost.
  --only PAT       Trace only the functions that match.
  --skip PAT       Do not trace the functions that match.
  --skip-short PAT The same, and take them to be short: calls from their own file read no clock.
  --keep PAT       Trace the functions that match even if they would be inlined.
  --calls PAT      Record calls to these functions of untraced code, such as malloc or read.
  --values PAT     Record the arguments and results of these functions. Implies --keep.
  --rules FILE     Read the options above from lines such as `skip PAT`; # starts a comment.
                   A FILE.ini is a configuration of the RTEMS trace linker. `calltape cc` then wraps the
                   functions in it that were not rebuilt.
  --rules-path DIR Look here for the files that an INI file includes.
  -h, --help       Show this help.

PAT is a shell pattern for a function's name (parse_*, net::Queue::*), or file:PAT for its source file.
)";

std::filesystem::path parts_folder() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() / CALLTAPE_PARTS_DIR;
}

instrument::Selection selection_for(const driver::Compiler& compiler, const driver::Options& options) {
  instrument::Selection selection = options.selection;
  for (const driver::Tracer& tracer : options.tracers)
    select_functions(tracer, !compiler.is_bare_metal(), selection);
  return selection;
}

// Only where a link is meant, since a build has one of those for many compiles.
void print_notes_on_rules(const driver::Options& options) {
  for (const driver::Tracer& tracer : options.tracers) driver::print_notes(tracer.notes);
}

}  // namespace

int run_compiler(const std::vector<std::string>& arguments) {
  using namespace driver;
  const Options options = parse_options(Subcommand::kCc, arguments);
  if (options.help) {
    fmt::print(kCcHelp, kSelectionHelp);
    return 0;
  }

  auto [command, compiler_arguments] = split_command(options.command);
  const Job job = classify(compiler_arguments);
  if (job == Job::kQuery) replace_process(joined({command, compiler_arguments}));

  const std::filesystem::path parts = parts_folder();
  const Compiler compiler = identify(command, compiler_arguments);
  const instrument::Selection selection = selection_for(compiler, options);
  Words flags = joined({plugin_flags(parts, compiler, selection), api_flags(parts)});
  if (!compiler.is_bare_metal()) append(flags, runtime_flags(target_folder(parts, compiler), job));
  flags = allowed_unused(compiler, flags);
  const bool wraps = job != Job::kCompile && !options.tracers.empty();
  const bool links_firmware = job != Job::kCompile && compiler.is_bare_metal();
  // The flags come before the user's words, where no -x, -Bstatic or --whole-archive is in force yet.
  if (!wraps && !links_firmware) replace_process(joined({command, flags, compiler_arguments}));

  const auto link = [&, &command = command](const Words& words) {
    if (!wraps) return run(joined({command, flags, words}));
    print_notes_on_rules(options);
    return link_with_wrappers({parts, compiler, job, command, flags, words}, options.tracers, selection);
  };
  return links_firmware ? link_firmware(parts, compiler, command, compiler_arguments, link)
                        : link(compiler_arguments);
}

int print_flags(const std::vector<std::string>& arguments) {
  using namespace driver;
  const Options options = parse_options(Subcommand::kFlags, arguments);
  if (options.help) {
    fmt::print(kFlagsHelp, kSelectionHelp);
    return 0;
  }

  const std::filesystem::path parts = parts_folder();
  const auto [command, compiler_arguments] = split_command(options.command);
  const Compiler compiler = identify(command, compiler_arguments);
  Words flags = plugin_flags(parts, compiler, selection_for(compiler, options));
  append(flags, api_flags(parts));
  if (!options.plugin_only) {
    // Firmware compiles the runtime itself.
    if (!compiler.is_bare_metal()) append(flags, runtime_flags_for_any_link(target_folder(parts, compiler)));
    print_notes_on_rules(options);
    if (!options.tracers.empty())
      print_notes({"flags trace only what is rebuilt; link with `calltape cc` to wrap the rest"});
  }
  fmt::print("{}\n", shell_line(allowed_unused(compiler, flags)));
  return 0;
}

}  // namespace calltape
