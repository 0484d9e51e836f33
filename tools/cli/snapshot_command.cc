#include "tools/cli/commands.h"

namespace calltape {

void declare_snapshot(Command& command) {
  command.action = []() -> int { throw UsageError("not built yet"); };
}

}  // namespace calltape
