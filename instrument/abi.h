// The records that the compiler plugins leave in a traced program. The runtime copies them to the tape
// unchanged and the reader decodes them, so a change here is a change of the tape format.
#pragma once

#include <cstdint>

namespace calltape::abi {

inline constexpr uint16_t kVersion = 1;

// One record per hook.
inline constexpr const char* kSitesSection = "calltape_sites";
// Records that belong to no hook.
inline constexpr const char* kNotesSection = "calltape_notes";

enum class SiteKind : uint8_t {
  kEnter = 1,        // The function starts. `name` is its linkage name, `code` its address.
  kExit = 2,         // It returns.
  kTail = 3,         // It makes a tail call, to `name` if direct. An out or indirect event may follow.
  kOut = 4,          // It calls `name`, which is not traced. `code` is where the call goes, if checked.
  kBack = 5,         // The untraced call has returned.
  kIndirect = 6,     // It calls through the pointer `name`. A target word follows.
  kLanded = 7,       // It goes on at a landing pad or after a call that returns twice.
  kCharge = 8,       // It has worked without events for long enough to need a stamp.
  kAgain = 9,        // It starts over, because a call to itself became a loop.
  kCall = 10,        // It is about to call with a lower stack pointer than usual.
  kLeftInline = 11,  // A note: the ordinary function `name` works only when inlined. `flags` says why.
  // A piece of an argument or result: `flags` has its Capture, `line` its value_place(). Arguments follow the
  // enter event, and the result precedes the exit event. With kOfCallee they are those of a call that the
  // function makes: arguments precede the out event, and the result precedes the back event.
  kValue = 12,
  // Has no hook. Its second string is the encoded instrument::Signature of the function, or of its callee
  // `name`.
  kSignature = 13
};

// Flags of a kEnter record.
inline constexpr uint8_t kLibraryFunction = 1;  // Defined in a system header.
inline constexpr uint8_t kShortName = 2;        // A third string holds the short name, which is not `name`.
// These come from the lists of a trace linker's configuration.
inline constexpr uint8_t kListed = 4;          // It is among the traces.
inline constexpr uint8_t kTrigger = 8;         // Its call starts the recording.
inline constexpr uint8_t kAwaitsTrigger = 16;  // It was built with triggers, so recording starts off.
inline constexpr uint8_t kDisabled = 32;       // It starts off, while others are on.
inline constexpr uint8_t kMissesCalls = 64;    // It is a wrapper, and some calls of its function bypass it.
// Flags of a kOut record.
inline constexpr uint8_t kNoReturn = 1;
inline constexpr uint8_t kAssembly = 2;   // Not a call but inline assembly that may block or switch stacks.
inline constexpr uint8_t kBrief = 4;      // It has no stamp, and no back event follows.
inline constexpr uint8_t kBriefTail = 8;  // With kBrief: it stands for a tail event too.
inline constexpr uint8_t kChosen = 16;    // --calls asks that views show it as a call.
// Flags of a kLanded record.
inline constexpr uint8_t kLandingPad = 1;

// The flags of a kValue record hold one of these, and perhaps kOfCallee. All but kWord read memory, safely.
enum class Capture : uint8_t {
  kWord = 0,             // The hook is given 32 bits of the value.
  kBytes = 1,            // It is given the address and size of the value.
  kCString = 2,          // The address of characters that end with a NUL.
  kSizedText = 3,        // The address and number of characters.
  kPointerThenSize = 4,  // The address of those two, as in libstdc++'s string and libc++'s string_view.
  kSizeThenPointer = 5,  // The same, as in libstdc++'s string_view.
  kLibcxxString = 6      // The address of libc++'s string.
};
inline constexpr uint8_t kCaptureMask = 15;
inline constexpr uint8_t kOfCallee = 16;

// No more than this is kept of a string, and no larger value is recorded.
inline constexpr uint32_t kMostValueBytes = 64;

// Which argument a piece belongs to, and its offset there in bytes.
inline constexpr uint32_t kResultIndex = 0xffff;
constexpr uint32_t value_place(uint32_t index, uint32_t offset) { return index << 16 | offset; }

// The flags of a kLeftInline record hold one of these.
enum class InlineReason : uint8_t {
  kAlwaysInline = 1,
  kAsmImmediate = 2,  // An asm operand must be a constant, and is one only after inlining.
  kConstantTest = 3,  // It uses __builtin_constant_p or __builtin_object_size on a parameter.
  kMustNotCall = 4,   // It calls a function that has the error attribute or is never defined.
  kCallersFrame = 5   // It needs its caller's frame or arguments, as __builtin_va_arg_pack does.
};

inline constexpr uint32_t kRecordAlignment = 8;

// A hook knows its site by its return address. Those lie at least five bytes apart, so their numbers differ.
// A site's id is its number plus a constant of the module, and leaves the low bits of a word free.
inline constexpr int64_t kSiteStep = 8;
constexpr int64_t site_number(int64_t return_address) { return 2 * return_address & -kSiteStep; }

// The fixed part of a record. If `size` leaves room, two NUL-terminated strings follow: a name, then a
// source file. An empty file means that of the function.
struct SiteRecord {
  uint32_t size;  // Of the whole record; a multiple of kRecordAlignment.
  SiteKind kind;
  uint8_t flags;
  uint16_t version;
  uint64_t function;  // Shared by all sites of one source function, its clones included.
  uint32_t line;
  int32_t code;  // An address relative to this field, or 0.
  int32_t hook;  // Where the call of its hook returns to, relative to this field. 0 if it has no hook.
  uint16_t frame_offset;  // Added to the frame address in an event, it gives the canonical one.
  // If a conditional jump skips the call: how many bytes before the end of the hook it starts, and its first
  // byte.
  uint8_t guard_distance;
  uint8_t guard_opcode;
};
static_assert(sizeof(SiteRecord) == 32);

// What the runtime has learnt about a callee that the compiler could not see. Each object file has one
// such byte per callee, and code skips the out and back hooks once it reads kTraced.
// A hook needs the runtime for the states below kTraced.
enum class CalleeState : uint8_t { kUnknown = 0, kWatched = 1, kTraced = 2, kUntraced = 3 };

}  // namespace calltape::abi
