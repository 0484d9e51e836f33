// An ifunc resolver runs while the program is being relocated, when a hook cannot. So does all that it calls.
#pragma once

#include "gcc-plugin/gcc.h"

namespace calltape::gcc_plugin {

// Gives the unit's resolvers their own copies of the functions that they call, so that the originals can be
// traced. Returns the functions that must have no hooks.
std::unordered_set<cgraph_node*> isolate_resolvers();

}  // namespace calltape::gcc_plugin
