// Finds the calls that would be left if every function were inlined wherever it gets constant arguments.
#pragma once

#include <llvm/ADT/DenseSet.h>

#include <cstdint>

namespace llvm {
class CallBase;
class Module;
}  // namespace llvm

namespace calltape::llvm_pass {

// What __builtin_constant_p is taken to answer.
enum class ConstantTests : uint8_t { kEitherWay, kAsIfInlined, kAsIfNotInlined };

// The calls of functions without a body that some path reaches from outside the module. With kEitherWay, no
// other such call can ever run.
llvm::DenseSet<const llvm::CallBase*> reachable_external_calls(llvm::Module& module, ConstantTests tests);

}  // namespace calltape::llvm_pass
