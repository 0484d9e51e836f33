// LLVM's data structures change with each major version, so in any other Clang the plugin would crash.
#include <clang/Basic/Version.h>

#include <cstdio>
#include <cstdlib>
#include <string>

namespace calltape::llvm_pass {
namespace {

// Runs before the constructors that register the plugin and its options.
[[gnu::constructor(101)]] void check_clang_version() {
  const std::string version = clang::getClangFullCPPVersion();
  if (version.find("Clang " + std::to_string(CLANG_VERSION_MAJOR) + ".") != std::string::npos) return;
  std::fprintf(stderr, "error: calltape: this plugin was built for Clang %d, but the compiler is %s\n",
               CLANG_VERSION_MAJOR, version.c_str());
  std::_Exit(EXIT_FAILURE);
}

}  // namespace
}  // namespace calltape::llvm_pass
