// What firmware keeps in memory and what it sends. tools/firmware/ reads both, so this header is C and C++.
// Everything is in the target's byte order, and has the same layout on all targets.
#pragma once

#include <calltape/attributes.h>
#include <stdint.h>

#ifdef __cplusplus
namespace calltape::firmware {
#endif
// NOLINTBEGIN(performance-enum-size)

// The last digit is the version of this format.
enum { kMemoryMagic = 0x7c17e3d1, kBlockMagic = 0x7c17e3b1, kRingMagic = 0x7c17e3a1 };

// Bits 16 to 31 of `tag` are the ticks since the record before. If kOther is clear, the record is an event:
// `data` is its site, and the low bits of `tag` are bits 3 to 17 of its frame address. Otherwise those hold a
// Kind, and above it an argument.
struct Record {
  uint32_t data;
  uint32_t tag;
};
enum {
  kStepShift = 16,
  kOther = 1 << 15,
  kFrameUnitShift = 3,
  kRegionShift = 18,
  kArgumentShift = 5,
  kArgumentMask = 1023
};

// A ring loses its oldest records, so it is read backwards from a known Context. That is why a change gives
// the value that was in force before it.
enum Kind {
  kTime,       // Bits 16 to 47 of the ticks since the record before; the argument has the next ten.
  kRegion,     // The high bits of frame addresses change.
  kTask,       // The task changes. The argument is 1 if the old one was preempted.
  kInterrupt,  // The interrupt changes.
  kTarget,     // Of the indirect event before it.
  kData,       // Four bytes, the first lowest, for the next record of one of the following kinds.
  kValue,      // The site of a piece of a value.
  kMemory,     // The site of a value in memory. The argument is a count of bytes, and above it a Reading.
  kMark,       // From here to kFatal, the argument is a count of bytes.
  kCounter,    // Those are its name. Two more kData records before them hold a double, the low half first.
  kCreated,    // A task and its name.
  kNamed,      // The same, for one that exists.
  kFatal,
  kExited,    // The status.
  kDeleted,   // A task.
  kStackLow,  // These two are from calltape_next_stack().
  kStackHigh,
  kHandlerBegins,
  kHandlerEnds,
  kStopped,
  kResumed,  // The argument is Header::switches.
  kDropped   // Events are missing before it, since the ring was full while it was being sent.
};

// As in the tape. Memory that the port does not vouch for is kUnread, and its four bytes are the address.
enum Reading { kWhole, kCut, kNull, kUnread };
enum { kReadingShift = 7, kLongestText = 64 };

// What holds just after some record.
struct Context {
  uint64_t ticks;
  uint32_t task;       // 0 before the first switch.
  uint32_t interrupt;  // 0 in a task.
  uint32_t region;
  uint32_t dropping;  // Events have been dropped since the ring's newest record.
};

// Makes the context after a record that before it.
CALLTAPE_SKIP static inline void undo(const struct Record* record, struct Context* context) {
  const uint32_t kind = (record->tag ^ kOther) & (kOther | ((1 << kArgumentShift) - 1));
  context->ticks -= record->tag >> kStepShift;
  if (kind == kTime)
    context->ticks -= ((uint64_t)(record->tag >> kArgumentShift & kArgumentMask) << 32 | record->data)
                      << kStepShift;
  if (kind == kRegion) context->region = record->data;
  if (kind == kTask) context->task = record->data;
  if (kind == kInterrupt) context->interrupt = record->data;
}

// Mixes a word into a checksum, which starts as 0.
CALLTAPE_SKIP static inline uint32_t mix(uint32_t checksum, uint32_t word) {
  checksum = (checksum ^ word) * 0x9e3779b1U + 1;
  return checksum ^ checksum >> 15;
}

// ---- In memory: a Header, then a Ring and its records for each processor, then the TaskNames.

struct Facts {
  uint32_t cpus;
  uint32_t cortex_m;  // Interrupts have its exception numbers.
  uint32_t hz;
  uint32_t capacity;  // Of each ring, in records.
};

struct Header {
  uint32_t magic;
  uint32_t build;  // A hash of the ELF file, or 0.
  uint32_t names;
  uint32_t check;  // The complement of `facts.capacity`.
  struct Facts facts;
  uint32_t switches;  // How often recording was switched on or off.
  uint32_t blocks;    // How many were sent.
};

enum Hold {
  kFree,
  kKept,   // Records that have not been sent must not be overwritten.
  kFrozen  // Another processor is using the ring's fields.
};
enum { kDeepestNesting = 8 };

// Only its own processor changes it, with interrupts masked, apart from `hold` and `sent`.
struct Ring {
  struct Context context;  // After the newest record.
  uint32_t magic;
  uint32_t calm;  // kRingMagic, if no more than the context can stand in the way of an event.
  uint32_t busy;  // While the ring is being changed: the interrupt that does so, plus 1.
  uint32_t hold;
  uint32_t head;  // Where the next record goes.
  uint32_t clock;
  uint32_t clock_mask;
  uint32_t task;      // The one that runs, which the records may not say yet.
  uint64_t lap;       // How many records came before the one at index 0.
  uint64_t others;    // How many of all records were no events.
  uint64_t dropped;   // Events that found no room.
  uint64_t sent;      // The records before this one need not be sent again.
  uint64_t waiting;   // Ticks that no record holds yet.
  uint64_t ticked;    // When calltape_tick() was last called.
  uint32_t switches;  // Header::switches as of the newest record.
  uint32_t refused;   // Events of handlers that cannot be masked, and that interrupted a hook.
  uint32_t mask;      // What its lock must give to calltape_port_unmask().
  uint16_t nesting;
  uint16_t preempted;
  uint16_t handlers[kDeepestNesting];  // From calltape_interrupt_enter(), each plus 1.
};

enum { kNameWords = 5 };
struct TaskName {
  uint32_t task;
  uint32_t name[kNameWords];  // The first byte is the lowest.
};

// ---- On the way out: a kOpening block, the names, the records of each ring from the newest to the oldest,
// and a kClosing block. Any block can be used without the others.

enum BlockKind { kOpening, kClosing, kName, kRecords };  // The processor's number is added to kRecords.

struct BlockHead {
  uint32_t magic;
  uint32_t checksum;  // The mix of all words after it.
  uint32_t kind;
  uint32_t words;  // That follow the head.
  uint32_t number;
  uint32_t build;
};

// Of kOpening and kClosing.
struct Summary {
  uint64_t ticks;  // All records before this time have been sent by the kClosing block.
  struct Facts facts;
};

// Of kRecords. The records follow, oldest first.
struct Stretch {
  struct Context context;  // After the last of them.
  uint64_t taken;          // How many records the ring had taken when this send began.
  uint64_t events;         // How many events it had been given, dropped ones included.
  uint32_t refused;
  uint32_t later;  // How many of the records that were taken are newer than these.
};
enum { kMostRecordsInBlock = 64 };

// In a log, each line of base64 stands between these.
#define CALLTAPE_LINE_START "<calltape "
#define CALLTAPE_LINE_END '>'

// NOLINTEND(performance-enum-size)
#ifdef __cplusplus
}  // namespace calltape::firmware
#endif
