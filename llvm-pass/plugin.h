#pragma once

#include "instrument/selection.h"

namespace llvm {
class PassBuilder;
}

namespace calltape::llvm_pass {

// From the options. If one is wrong, the first pass says so.
const instrument::Selection& selection();

// Adds calltape's passes to a pipeline, once however often it is called.
void register_passes(llvm::PassBuilder& builder);

}  // namespace calltape::llvm_pass
