// The C source of `--wrap` wrappers. The plugin traces them like any other function.
#pragma once

#include <string>

#include "tools/driver/linker/tracer.h"

namespace calltape::driver {

// Each of `names` must have a prototype. The compiler's errors, and the tape, name lines of the INI files.
std::string wrapper_source(const Tracer& tracer, const Words& names, bool shared_object);

}  // namespace calltape::driver
