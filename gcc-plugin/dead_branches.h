// Programs guard calls of functions that are defined nowhere with `if (feature_enabled())`, and count on
// inlining to remove them. Removing those branches here lets the program link and `feature_enabled` be
// traced.
#pragma once

namespace calltape::gcc_plugin {

// Removes the branches that are never taken, where they may be all that refers to an undefined symbol.
void remove_dead_branches();

}  // namespace calltape::gcc_plugin
