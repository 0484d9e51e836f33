// Keeps each indirect call of the source recognisable through optimisation.
#pragma once

#include "llvm-pass/source_facts.h"

namespace llvm {
class Function;
}

namespace calltape::llvm_pass {

// Gives each indirect call of a marked, unoptimised function its PointerSite.
void name_pointers(llvm::Function& function, const SourceFacts& facts, SourceMap& sources);

// Passes the pointer of each such call through an empty asm statement, so that the call stays indirect.
void hide_pointers(llvm::Function& function);

// Takes those statements out again.
void reveal_pointers(llvm::Function& function);

}  // namespace calltape::llvm_pass
