// Spells the pointer of an indirect call the way the source does.
#pragma once

#include "gcc-plugin/body.h"
#include "gcc-plugin/gcc.h"

namespace calltape::gcc_plugin {

// `ifp->if_output`, `handlers[]`, `cb`, `lookup()`, or `Shape::area` for a virtual call. Empty if the pointer
// has no simple spelling. The function must not have been optimised yet.
std::string spell_pointer(const Body& body, const gcall* call);

}  // namespace calltape::gcc_plugin
