#pragma once

namespace llvm {
class PassBuilder;
}

namespace calltape::llvm_pass {

// Adds calltape's passes to a pipeline, once however often it is called.
void register_passes(llvm::PassBuilder& builder);

}  // namespace calltape::llvm_pass
