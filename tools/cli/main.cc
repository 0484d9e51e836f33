// The calltape command.
#include <exception>
#include <string>
#include <vector>

#include "tools/cli/command_line.h"
#include "tools/cli/output.h"
#include "tools/driver/driver.h"

namespace {

int run(const std::vector<std::string>& words) {
  // These two take a compiler's command line, and one of them runs for each file of a build.
  if (!words.empty() && words.front() == "cc")
    return calltape::run_compiler({words.begin() + 1, words.end()});
  if (!words.empty() && words.front() == "flags")
    return calltape::print_flags({words.begin() + 1, words.end()});
  return calltape::run_command_line(words);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return run({argv + 1, argv + argc});
  } catch (const calltape::OutputClosed&) {
    return 0;
  } catch (const std::exception& error) {
    calltape::print_error(error.what());
    return 1;
  }
}
