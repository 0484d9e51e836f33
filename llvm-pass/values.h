// Takes arguments and results apart into the operands of the hooks that record them.
//
// The early pass does so for a function's arguments, and leaves markers, which the optimiser must give the
// right values whatever it does to the function. Results are read late, since a hook would undo a tail call.
#pragma once

#include <optional>
#include <vector>

#include "instrument/abi.h"
#include "llvm-pass/source_facts.h"

namespace llvm {
class CallBase;
class Function;
class Instruction;
class IRBuilderBase;
class ReturnInst;
class Value;
}  // namespace llvm

namespace calltape::llvm_pass {

struct ReadPiece {
  abi::Capture capture;
  uint32_t place;
  llvm::Value* value;
  llvm::Value* size;
};

// Puts the markers at the start of the body. They also keep the optimiser from changing the function's type.
void mark_arguments(llvm::Function& function, const SourceFacts::Signature& signature);

// Nothing unless it is a marker that stands for a hook.
std::optional<ReadPiece> marked_piece(const llvm::Instruction& instruction);

// These insert code with `builder`. They give no pieces of a value that is not where they expect it.
std::vector<ReadPiece> read_result(llvm::IRBuilderBase& builder, llvm::ReturnInst& exit,
                                   std::string_view encoded);
std::vector<ReadPiece> read_result(llvm::IRBuilderBase& builder, llvm::CallBase& call,
                                   std::string_view encoded);
std::vector<ReadPiece> read_arguments(llvm::IRBuilderBase& builder, llvm::CallBase& call,
                                      const SourceFacts::Signature& signature);

}  // namespace calltape::llvm_pass
