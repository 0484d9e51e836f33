// Finds the indirect calls of a function in Clang's syntax tree, and how the source spells their pointers.
#pragma once

#include <clang/Basic/SourceLocation.h>

#include <string>
#include <vector>

namespace clang {
class Decl;
}

namespace calltape::llvm_pass {

struct SpelledCall {
  clang::SourceLocation location;  // The one that code generation gives the call instruction.
  std::string pointer;             // `ifp->if_output`, `handlers[]`, `cb`, `Shape::area`.
};

// The indirect calls in a function's body or a variable's initialiser, lambdas included, in the order in
// which Clang emits them.
std::vector<SpelledCall> spell_indirect_calls(const clang::Decl& declaration);

}  // namespace calltape::llvm_pass
