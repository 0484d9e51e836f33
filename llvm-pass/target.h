// What a module is compiled for.
#pragma once

#include <llvm/IR/Module.h>

#include "instrument/target.h"
#include "llvm-pass/llvm.h"

namespace calltape::llvm_pass {

inline std::optional<instrument::Target> find_target(const llvm::Triple& triple, uint32_t pointer_bits) {
  if (!triple.isOSBinFormatELF()) return std::nullopt;
  return instrument::find_target(triple.str(), pointer_bits, !triple.isLittleEndian());
}

inline std::optional<instrument::Target> find_target(const llvm::Module& module) {
  return find_target(llvm::Triple(module.getTargetTriple()), module.getDataLayout().getPointerSizeInBits());
}

// Nothing is marked in a module without a target, so all that follows marks may call this.
inline instrument::Target target_of(const llvm::Module& module) {
  return find_target(module).value_or(instrument::Target{});
}

}  // namespace calltape::llvm_pass
