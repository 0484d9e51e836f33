// A final link under a trace linker's configuration: wraps the functions that were not rebuilt.
#pragma once

#include <filesystem>
#include <vector>

#include "tools/driver/command_line.h"
#include "tools/driver/compiler.h"
#include "tools/driver/linker/tracer.h"

namespace calltape::driver {

struct WrappingLink {
  std::filesystem::path parts;
  Compiler compiler;
  Job job;
  Words command;    // The compiler, with any launcher.
  Words flags;      // calltape's.
  Words arguments;  // The user's.
};

// Prints what it did to standard error, and returns the status to exit with.
int link_with_wrappers(const WrappingLink& link, const std::vector<Tracer>& tracers,
                       const instrument::Selection& selection);

void print_notes(const Words& notes);

}  // namespace calltape::driver
