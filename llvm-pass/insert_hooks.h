// The late pass: carries out instrument::make_plan() for every traced function that is still there.
#pragma once

namespace llvm {
class Module;
}

namespace calltape::llvm_pass {

// Also removes the markers and facts of the earlier steps. A second run changes nothing.
void insert_hooks(llvm::Module& module);

}  // namespace calltape::llvm_pass
