// Which compiler a command runs. Names do not tell: `cc` and `clang` can be any version.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "tools/driver/words.h"

namespace calltape::driver {

enum class Family : uint8_t { kGcc, kClang };

struct Compiler {
  Family family = Family::kGcc;
  int major = 0;
  std::string target;  // x86_64-linux-gnu
  std::string name;    // As the user gave it.
};

// Reads the output of `COMPILER -v`. Leaves `name` empty.
std::optional<Compiler> parse_version_banner(const std::string& banner);

// Asks the compiler, through its launcher if `command` has one. Throws if it is neither GCC nor Clang.
Compiler identify(const Words& command);

}  // namespace calltape::driver
