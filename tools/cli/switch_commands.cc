#include "tools/cli/commands.h"

namespace calltape {

void declare_on(Command& command) {
  command.action = []() -> int { throw UsageError("not built yet"); };
}

void declare_off(Command& command) {
  command.action = []() -> int { throw UsageError("not built yet"); };
}

}  // namespace calltape
