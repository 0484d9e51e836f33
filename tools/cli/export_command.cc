#include "tools/cli/commands.h"

namespace calltape {

void declare_export(Command& command) {
  command.action = []() -> int { throw UsageError("not built yet"); };
}

}  // namespace calltape
