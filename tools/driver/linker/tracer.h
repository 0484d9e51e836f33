// What a configuration of the RTEMS trace linker means.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "instrument/selection.h"
#include "tools/driver/linker/ini_files.h"

namespace calltape::driver {

// C types, as the file spells them.
struct Prototype {
  std::string result;
  Words arguments;  // Empty for `void`. The last may be `...`.
  Place place;
  size_t function_set = 0;  // An index into Tracer::function_sets.
};

struct TracedFunction {
  Place place;
  std::optional<Prototype> prototype = {};
  bool enabled = true;
  bool trigger = false;
};

struct Tracer {
  using Lines = std::vector<IniItem>;

  std::map<std::string, TracedFunction> functions;
  // What wrappers are compiled with.
  Words cflags;
  Lines defines;
  Lines generator_headers;
  std::vector<Lines> function_sets;  // The defines and then the headers of each.

  Words files;  // All that were read.
  Words notes;  // What was passed over. To be said once in a build.
};

// Whether a rules file is a configuration of the trace linker, going by its name.
bool is_ini_file(const std::filesystem::path& file);

// The folders of the trace linker's own files, where it is installed beside `compiler` or a folder on the
// PATH.
IniFiles::Folders installed_ini_folders(const std::filesystem::path& compiler);

// A file without a [tracer] section, which is meant to be included, chooses no functions. Throws
// std::runtime_error.
Tracer read_tracer(const std::filesystem::path& file, IniFiles ini);

// Adds the rules that make the plugins trace the functions. Where the runtime cannot switch single functions,
// those that are not enabled get no hooks.
void select_functions(const Tracer& tracer, bool can_switch, instrument::Selection& selection);

}  // namespace calltape::driver
