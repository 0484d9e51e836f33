// Decides where hooks go. A plugin describes an optimised function as a FunctionModel and carries out the
// Plan that comes back, so both compilers trace alike.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "instrument/abi.h"
#include "instrument/target.h"

namespace calltape::instrument {

struct SourceLocation {
  std::string file;
  uint32_t line = 0;
};

// An instruction that matters to tracing. All others only add to the size of their block.
struct Operation {
  enum class Kind : uint8_t {
    kTracedCall,    // The callee is defined here, is traced, and no different function can replace it.
    kUntracedCall,  // The callee is known to have no hooks. Also a jump into the unwinder.
    kUnknownCall,   // The callee is defined elsewhere, or may be replaced at link or load time.
    kIndirectCall,
    kReturnsTwice,  // setjmp, vfork and the like.
    kBlockingAsm,   // See may_block().
    kBulk,          // Takes time in proportion to a byte count: see library_cost().
    kLandingPad,    // The first operation of a block that an exception or a non-local goto reaches.
    kAgainMarker,   // What the early pass left at the start of the function's body.
    kReturn
  };
  Kind kind;
  // The callee's linkage name without clone suffixes, or how the source spells the pointer.
  std::string name;
  SourceLocation location;
  bool tail = false;  // The compiler means to make this a tail call.
  bool no_return = false;
  bool stack_arguments = false;  // Some argument may be passed on the stack.
  bool brief = false;            // A kUntracedCall whose callee has a ShortBody, or is said to be short.
  bool chosen = false;           // By --calls. Only a kUntracedCall or a kUnknownCall can be.
  bool may_end_silently = true;  // False for a kTracedCall whose callee is known not to.
  std::string signature = {};    // Of a chosen callee whose values are recorded; encoded.
};

struct Block {
  uint32_t size = 0;  // Roughly in machine instructions.
  std::vector<Operation> operations;
  std::vector<uint32_t> successors;  // With exception edges, without the edges that model longjmp.
};

struct FunctionModel {
  std::string name;  // The source function's linkage name: a clone has the name of its origin.
  SourceLocation location;
  bool library = false;        // Defined in a system header.
  bool dynamic_stack = false;  // Uses alloca or a variable-length array.
  std::vector<Block> blocks;   // The first one is the entry.
  std::string signature = {};  // Encoded, if the function's values are recorded.
  uint8_t list_flags = 0;      // See Selection::list_flags().
};

// How a site calls into the runtime. hook_text.h and hook_call.h give the operands of each.
enum class Hook : uint8_t {
  kEvent,         // Records, and reads the clock only when it is due.
  kExit,          // The same, but spares the register of the return value.
  kStamped,       // Records and reads the clock.
  kOut,           // Records, reads the clock, and has the next event read it too.
  kCheckedOut,    // kOut, unless the callee turns out to be traced.
  kCheckedBack,   // kStamped, unless the callee turns out to be traced.
  kIndirect,      // Records the site and its target; acts as kOut if the target is not traced.
  kIndirectBack,  // kStamped, if the kIndirect hook of the same call found the target untraced.
  kCharge,        // Takes the work counter from the thread's budget; records only if that runs out.
  kWord,          // Records the low 32 bits of a value.
  kMemory         // Records what lies at an address, if that can be read.
};

struct Site {
  Hook hook;
  abi::SiteKind kind;
  uint8_t flags = 0;
  std::string name;
  SourceLocation location;
  // Makes a back event (kStamped, kCheckedBack, kIndirectBack) also follow a traced callee that left by a
  // tail call into untraced code. For kStamped, only such a callee.
  bool after_silent_return = false;
  std::string signature = {};  // For a kSignature record: the function's at an enter site, else the callee's.
  // A Hook::kCharge is skipped for less work than this, which the events around it pace well enough.
  uint8_t smallest_charge = 0;
};

struct OperationPlan {
  std::vector<Site> before;   // In this order.
  std::optional<Site> after;  // On the path of a normal return.
};

struct BlockPlan {
  uint32_t work = 0;           // Added to the work counter at the start of the block.
  std::optional<Site> charge;  // At the start of a block that has no work of its own.
  std::vector<OperationPlan> operations;
};

// The work counter is a local, as wide as a pointer, that starts at 0. Besides BlockPlan::work, each kBulk
// operation adds its byte count shifted right by kBulkShift. A Hook::kCharge sets it to 0 again. Every
// kAgainMarker is to be deleted.
struct Plan {
  Site enter;
  std::vector<BlockPlan> blocks;
  bool counts_work = false;
};
inline constexpr unsigned kBulkShift = 2;

// On bare metal every event is timed, so no work is counted.
Plan make_plan(const Target& target, const FunctionModel& function);

// Whether a function can end in a tail call into untraced code, and so without an exit event.
bool may_end_silently(const FunctionModel& function);

// The body of a function without hooks that cannot take long by itself: it has no loop, and calls nothing
// that would get a stamp. So a call of it gets none, which would cost more than tracing it.
struct ShortBody {
  uint32_t size = 0;
  bool makes_calls = false;

  // If not, `size` counts towards the caller's block. Otherwise the call is brief.
  [[nodiscard]] bool needs_event(const Operation& call) const {
    return makes_calls || call.tail || call.no_return;
  }
};
std::optional<ShortBody> short_body(const FunctionModel& function);

// False for main(), whose exit event is all that tells its callbacks from the exit handlers that run after
// it.
inline bool may_make_tail_calls(std::string_view linkage_name) { return linkage_name != "main"; }

// C library functions that neither block nor call back need no hooks: their time is charged as work. Such a
// call, unless the unit itself defines the callee, is never a tail call: the work counter is read after it.
struct LibraryCost {
  static constexpr int kNoLength = -1;
  static constexpr int kResult = -2;
  uint32_t size = 0;       // Counts towards the size of the block.
  int length = kNoLength;  // The index of the argument that holds a byte count, which makes it a kBulk.
};
std::optional<LibraryCost> library_cost(std::string_view linkage_name);

// Whether a library function nearly always takes less time than two readings of the clock. Such a call gets
// one event without a stamp, which tells the reader where to look if the window turns out long.
bool is_brief(std::string_view linkage_name);

// Whether inline assembly may wait, run long or switch stacks.
bool may_block(const Target& target, std::string_view assembly);

}  // namespace calltape::instrument
