#include "tools/driver/firmware_link.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <set>
#include <stdexcept>

#include "tools/driver/command_line.h"
#include "tools/driver/flags.h"
#include "tools/driver/process.h"
#include "tools/driver/workplace.h"
#include "tools/firmware/program.h"

namespace calltape::driver {
namespace {

namespace fs = std::filesystem;

// LTO shows the first to be needed only late. The others may be in an archive of the user's, which is
// searched before the runtime asks for them.
constexpr const char* kRequired =
    "-Wl,-u,__calltape_event,-u,calltape_setup,-u,calltape_port_clock,-u,calltape_port_cpu,-u,calltape_port_"
    "mask,"
    "-u,calltape_port_interrupt,-u,calltape_port_readable";

std::string run_quietly(const Words& command) {
  const Outcome outcome = outcome_of(command);
  if (outcome.status != 0)
    throw std::runtime_error("cannot build the firmware runtime:\n" + shell_line(command) + "\n" +
                             outcome.output);
  return outcome.output;
}

Words runtime_options(const fs::path& parts, const Compiler& compiler, const Words& arguments) {
  Words options = api_flags(parts);
  const Words users = options_for_plain_c(arguments);
  for (auto word = users.begin(); word != users.end(); ++word) {
    if ((*word == "-include" || *word == "-imacros") && word + 1 != users.end()) {
      ++word;
    } else {
      options.push_back(*word);
    }
  }
  append(options, {"-std=gnu99", "-Os", "-w", "-ffreestanding", "-fno-stack-protector", "-fno-exceptions",
                   "-ffunction-sections", "-fdata-sections"});
  if (compiler.family == Family::kClang) options.emplace_back("-mno-implicit-float");
  return options;
}

std::set<fs::path> runtime_sources(const fs::path& parts, const Compiler& compiler) {
  std::set<fs::path> sources;
  for (const fs::path& file : fs::directory_iterator(parts / "baremetal")) {
    if (file.extension() == ".c") sources.insert(file);
  }
  if (compiler.target.find("rtems") != std::string::npos) sources.insert(parts / "rtems" / "rtems.c");
  return sources;
}

}  // namespace

int link_firmware(const fs::path& parts, const Compiler& compiler, const Words& command,
                  const Words& arguments, const std::function<int(const Words&)>& link) {
  const Workplace workplace;
  const std::string archive = workplace.path() / "libcalltape_firmware.a";
  const std::string archiver =
      run_quietly(joined({{command.back()}, target_options(arguments), {"-print-prog-name=ar"}}));
  Words archiving = {std::string(absl::StripAsciiWhitespace(archiver)), "rcsD", archive};
  const Words options = runtime_options(parts, compiler, arguments);
  for (const fs::path& source : runtime_sources(parts, compiler)) {
    archiving.push_back(workplace.path() / ("calltape_" + source.stem().native() + ".o"));
    run_quietly(joined({command, options, {"-c", "-x", "c", source, "-o", archiving.back()}}));
  }
  run_quietly(archiving);
  // Last, so that whatever the firmware defines itself takes the place of a default.
  const int status = link(joined({arguments, {kRequired, "-Xlinker", archive}}));
  if (status == 0) firmware::stamp_build(output_path(arguments));
  return status;
}

}  // namespace calltape::driver
