// The late pass puts hooks into each traced function, just before GIMPLE becomes RTL.
#pragma once

#include "gcc-plugin/gcc.h"

namespace calltape::gcc_plugin {

opt_pass* make_late_pass();

}  // namespace calltape::gcc_plugin
