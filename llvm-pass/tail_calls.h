// Predicts which calls the back end will turn into jumps. A hook after such a call would prevent that.
#pragma once

namespace llvm {
class CallBase;
class Function;
class TargetMachine;
}  // namespace llvm

namespace calltape::llvm_pass {

// Gives each call that leads straight to a shared return its own return, as the back end would later.
void unshare_returns(llvm::Function& function);

// When in doubt, yes: the reader copes with a tail call that does not happen.
bool will_be_tail_call(const llvm::CallBase& call, const llvm::TargetMachine& target);

bool has_stack_arguments(const llvm::CallBase& call);

}  // namespace calltape::llvm_pass
