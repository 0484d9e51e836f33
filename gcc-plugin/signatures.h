// Describes a function's arguments and result. Only the early stage can: later, types have lost their names.
#pragma once

#include "gcc-plugin/gcc.h"
#include "instrument/signature.h"

namespace calltape::gcc_plugin {

// Has the arguments that the source writes, and `this`.
instrument::Signature signature_of(tree function_decl);

// The positions of those arguments among all that the function is passed.
std::vector<unsigned> written_arguments(tree function_decl);

}  // namespace calltape::gcc_plugin
