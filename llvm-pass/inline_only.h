// Some code compiles or links only because the optimiser inlines it. Keeping functions must not break it.
#pragma once

namespace llvm {
class Module;
}

namespace calltape::llvm_pass {

// Needs marked functions whose variables are in SSA form.
//
// A function that inlining would have left without callers here need not exist: it is declared weak, and the
// functions around it keep their true counts. Only where that does not help is one left to the optimiser.
void release_inline_only(llvm::Module& module);

}  // namespace calltape::llvm_pass
