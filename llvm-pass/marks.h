// What the early passes leave in the IR for the late one. Marks are attributes, so they follow a function
// into its clones and a call into the function that inlines it.
#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/StringRef.h>

#include <cstdint>
#include <optional>
#include <string>

#include "instrument/abi.h"
#include "instrument/plan.h"

namespace llvm {
class CallBase;
class Function;
class Instruction;
class Module;
class Type;
}  // namespace llvm

namespace calltape::llvm_pass {

enum class Stage : uint8_t {
  kUnseen,   // A declaration, or made by a later pass, as the constructors of sanitizers are.
  kSkipped,  // Never gets hooks.
  kTraced,   // Gets hooks if it stays.
  kKept,     // The same, and would be inlined but for keep().
  kHooked
};
Stage stage(const llvm::Function& function);
void set_stage(llvm::Function& function, Stage stage);

// For a function that a `skip-short` rule matches.
bool is_said_short(const llvm::Function& function);
void set_said_short(llvm::Function& function);

// See Selection::list_flags().
uint8_t list_flags(const llvm::Function& function);
void set_list_flags(llvm::Function& function, uint8_t flags);

// The source function that a traced function stands for.
struct Identity {
  std::string name;
  instrument::SourceLocation location;
  bool library = false;
};
Identity identity(const llvm::Function& function);
void set_identity(llvm::Function& function, const Identity& identity);

// Has every call of the function stay a call that the optimiser cannot drop: forbids inlining, and starts the
// body with a marker that has side effects. When recursion becomes a loop, the marker is inside it.
void keep(llvm::Function& function);
// Takes keep() back, and lists the function as left to the optimiser.
void leave_inline(llvm::Function& function, abi::InlineReason reason);

// The encoded signature of a function whose values are recorded, and else empty.
llvm::StringRef signature(const llvm::Function& function);
void set_signature(llvm::Function& function, llvm::StringRef encoded);

// A marker is a call of one of these functions, which have no body. Inline assembly would do as well, but
// ASan checks less in a function that has any.
inline constexpr llvm::StringLiteral kBodyMarker = "calltape.body";
inline constexpr llvm::StringLiteral kValueMarker = "calltape.value";
llvm::Function* declare_marker(llvm::Module& module, llvm::StringRef name,
                               llvm::ArrayRef<llvm::Type*> operands);
// By default, of either kind.
bool is_marker(const llvm::Instruction& instruction, llvm::StringRef name = "");
void erase_markers(llvm::Module& module);

// Tells the optimiser that the function does more than it seems to.
void admit_side_effects(llvm::Function& function);

// The site of an indirect call in the source. Calls with different sites are never merged.
struct PointerSite {
  std::string name;
  instrument::SourceLocation location;
  bool hidden = false;  // The optimiser did not get to see the pointer.
};
std::optional<PointerSite> pointer_site(const llvm::CallBase& call);
void set_pointer_site(llvm::CallBase& call, const PointerSite& site);

// A symbol's linkage name without the suffixes that Clang and LLVM give to versions and clones.
llvm::StringRef source_name(llvm::StringRef symbol);

// Whether two source names are different variants (deleting, complete, base) of one destructor.
bool are_destructor_variants(llvm::StringRef first, llvm::StringRef second);

}  // namespace calltape::llvm_pass
