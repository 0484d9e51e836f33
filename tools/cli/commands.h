// Each of these declares one command's options and action.
#pragma once

#include "tools/cli/command.h"

namespace calltape {

void declare_record(Command& command);
void declare_snapshot(Command& command);
void declare_on(Command& command);
void declare_off(Command& command);
void declare_report(Command& command);
void declare_replay(Command& command);
void declare_graph(Command& command);
void declare_explain(Command& command);
void declare_diff(Command& command);
void declare_stack(Command& command);
void declare_info(Command& command);
void declare_export(Command& command);

}  // namespace calltape
