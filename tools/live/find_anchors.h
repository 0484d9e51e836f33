// Finds the runtime in another program's memory.
#pragma once

#include <vector>

#include "runtime/port/linux/anchor.h"
#include "tools/live/memory.h"

namespace calltape {

// Copies of the anchors of the runtimes that have started: at least one, and more if the program has copies
// of the runtime that do not see each other. Their pointers are the other program's, and `self` says where
// each lies. Throws std::runtime_error, with a message for the user, if there is none or one is of another
// version.
std::vector<runtime::Anchor> find_anchors(const Memory& memory);

}  // namespace calltape
