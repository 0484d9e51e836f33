// The early pass: decides which functions are traced, before the optimiser has changed any.
#pragma once

#include "instrument/selection.h"

namespace llvm {
class Module;
}

namespace calltape::llvm_pass {

// Gives each function that has none yet its Stage and Identity, and each indirect call its PointerSite.
void mark_functions(llvm::Module& module, const instrument::Selection& selection);

}  // namespace calltape::llvm_pass
