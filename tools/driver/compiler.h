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

  [[nodiscard]] bool is_bare_metal() const { return target.find("linux") == std::string::npos; }
};

// Reads the output of `COMPILER -v`. Leaves `name` empty.
std::optional<Compiler> parse_version_banner(const std::string& banner);

// One spelling for the many that a target has: armv7a-unknown-linux-gnueabihf is arm-linux-gnueabihf.
std::string plain_triple(const std::string& triple);

// What the compiler is when given these arguments. Unless it is one that calltape was built for, it is asked,
// through its launcher if `command` has one. Throws if it is neither GCC nor Clang, or if they select a
// variant of the target that has no runtime.
Compiler identify(const Words& command, const Words& arguments);

}  // namespace calltape::driver
