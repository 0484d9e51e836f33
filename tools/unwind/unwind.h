// Finds a thread's frames from its saved registers and a copy of its stack. No input is trusted.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tools/unwind/address_space.h"
#include "tools/unwind/registers.h"

namespace calltape::unwind {

// A copy of some of the program's memory.
struct MemoryBlock {
  uint64_t address;
  std::span<const std::byte> bytes;
};

// A call that the trace shows to be open. Guesses must agree with it, and the stack goes on from it where
// every method has failed.
struct Anchor {
  // The canonical frame address. Only its bits 3 to 34 count, as in events.
  uint64_t frame_address;
  // A run-time address in its function, such as that of one of its hooks, or 0.
  uint64_t code = 0;
};

// How a frame was found, from the one inside it.
enum class Method : uint8_t {
  kRegisters,  // It is the first.
  kEhFrame,
  kDebugFrame,
  kExidx,
  kInstructions,  // By walking the instructions to the return.
  kFramePointer,
  kCall,  // The frame inside had no code, or only a PLT entry: the return address was still in its place.
  kSignalContext,  // From the registers that the kernel saved for a signal handler.
  kAnchor,         // From the trace. Frames may be missing between it and the one inside.
};

// `registers`, `eh_frame`, `debug_frame`, `exidx`, `instructions`, `frame_pointer`, `call`, `signal`,
// `trace`.
std::string_view method_name(Method method);

struct Frame {
  // Where it goes on: a return address, unless `interrupted`. It has no Thumb bit and no authentication code.
  // For Method::kAnchor it is the anchor's `code`.
  uint64_t pc = 0;
  uint64_t frame_address = 0;  // The canonical frame address, or 0 if it is not known.
  Method method = Method::kRegisters;
  bool interrupted = false;             // It made no call: it is the first, or a signal stopped it.
  bool signal_return = false;           // No function, but the code that a signal handler returns to.
  std::optional<uint32_t> anchor = {};  // The index of the anchor with its frame address.

  // The address to name it by.
  [[nodiscard]] uint64_t instruction() const { return interrupted || signal_return ? pc : pc - 1; }
};

enum class Stop : uint8_t {
  kComplete,   // The last frame is the thread's outermost.
  kEndOfCopy,  // The next frame lies outside the memory that was copied.
  kNoBinary,   // The last frame's binary is missing or was refused.
  kNoMethod,   // It has no tables, and no guess passed the checks.
  kBadFrame,   // The tables led to something that cannot be a frame: the stack is damaged.
  kOtherProcessor,
};

struct Stack {
  std::vector<Frame>
      frames;  // Innermost first. Those of calltape's hooks are there too: see Symbol::in_runtime.
  Stop stop = Stop::kComplete;
  std::string reason;  // Why it stops, as a phrase without a capital or full stop. Empty if it is complete.
  // Likewise, why each frame of Method::kAnchor could not be reached from the one inside it.
  std::vector<std::string> gaps;
};

struct Thread {
  Registers registers;
  std::span<const MemoryBlock> memory;   // The stack from the stack pointer up, and any other stacks.
  std::span<const Anchor> anchors = {};  // Innermost first.
};

// With addresses that were seen before, a frame costs a few table look-ups.
Stack unwind(const AddressSpace& space, const Thread& thread);

}  // namespace calltape::unwind
