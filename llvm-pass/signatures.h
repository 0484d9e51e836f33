// Describes a function's arguments and result from the syntax tree.
#pragma once

#include "llvm-pass/source_facts.h"

namespace clang {
class FunctionDecl;
}

namespace calltape::llvm_pass {

SourceFacts::Signature describe_signature(const clang::FunctionDecl& function);

}  // namespace calltape::llvm_pass
