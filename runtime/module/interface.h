// What the hooks in each executable and shared object use of the one runtime in their process.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "runtime/core/hooks.h"
#include "runtime/core/layout.h"
#include "runtime/core/record_index.h"

namespace calltape::runtime {

// Changes with anything in this file or in layout.h.
inline constexpr uint32_t kInterfaceVersion = 2;

enum class Op : uint8_t {
  kEvent = CALLTAPE_OP_EVENT,
  kStamped = CALLTAPE_OP_STAMPED,
  kOut = CALLTAPE_OP_OUT,
  kCheckedOut = CALLTAPE_OP_CHECKED_OUT,  // The value is for cpu::callee_state().
  kIndirect = CALLTAPE_OP_INDIRECT,       // The value is the target. Returns whether it is untraced.
  kCharge = CALLTAPE_OP_CHARGE,           // The value is the work.
  kPut = CALLTAPE_OP_PUT,                 // An assembly hook could not use the slot that is the value.
  kNewTarget = CALLTAPE_OP_NEW_TARGET,    // kIndirect, from an assembly hook that has made the word already.
  kValue = CALLTAPE_OP_VALUE,
  kMemory = CALLTAPE_OP_MEMORY,  // The value is an address, and the word's data a size.
  kBackIfDue,                    // The value is whether the callee was untraced.
  kLoadIfReady,                  // kLoad, unless the process is still being linked.
  kLoad,
  kUnload,
  // The C API. The value is the text, and the word the bits of the counter.
  kStart,
  kStop,
  kSnapshot,
  kMark,
  kCounter,
  kThreadName
};

// One executable or shared object.
struct Module {
  enum class Mode : uint8_t {
    kUnloaded = 0,
    kOn = CALLTAPE_MODE_ON,
    kAsleep = CALLTAPE_MODE_ASLEEP,  // Recording is off for now.
    kEnded = CALLTAPE_MODE_ENDED     // It is off for good.
  };
  static constexpr uint64_t kChecked = uint64_t{1} << 63;
  static constexpr uint64_t kNoBase = uint64_t{1} << 62;

  static constexpr uint8_t kSiteOff = CALLTAPE_SITE_OFF;
  static constexpr uint8_t kSiteStarts = CALLTAPE_SITE_STARTS;
  static constexpr uint8_t kSiteStops = CALLTAPE_SITE_STOPS;
  static constexpr uint8_t kSiteWatched = CALLTAPE_SITE_WATCHED;
  static constexpr uint8_t kSiteHandsOver = 16;  // A tail call whose callee may be off.

  // Whether the hook of a site with these bits has anything to do.
  static constexpr bool is_wanted(uint8_t bits, bool on) {
    return on ? bits != kSiteOff : (bits & (kSiteStarts | kSiteWatched)) != 0;
  }
  static constexpr size_t switch_index(size_t site_less_base) {
    return site_less_base >> CALLTAPE_SWITCH_SHIFT;
  }
  [[nodiscard]] uint8_t bits_of(uint32_t site) const {
    return *reinterpret_cast<const volatile uint8_t*>(switches + (site >> CALLTAPE_SWITCH_SHIFT));
  }

  // Added to the abi::site_number() of a hook's return address it gives the site's id, plus kChecked if the
  // hook must look at the mode and the site's bits. With kNoBase the sum is still that number.
  std::atomic<uint64_t> bias = kChecked | kNoBase;
  uintptr_t switches = 0;  // Where the bits of site 0 would be.
  std::atomic<Mode> mode = Mode::kUnloaded;
  // Where a fork zeroes nothing, the process's id. The bias then has kChecked, and a hook that finds itself
  // in another process goes to the runtime.
  uint32_t emulated_pid = 0;
  uint32_t version = kInterfaceVersion;
  uint64_t id_bias = 0;  // The bias without those two bits, before the mode leaves kUnloaded.
  RecordIndex records;
  const void* elf_header = nullptr;
  const std::byte* sites_begin = nullptr;
  const std::byte* sites_end = nullptr;
  const std::byte* notes_begin = nullptr;
  const std::byte* notes_end = nullptr;
  // Events from before the runtime could start, with the low bits of their numbers as site ids.
  const Word* early_events = nullptr;
  uint64_t early_count = 0;
  uint64_t early_lost = 0;
};

// Thread-local. Unlike the ring that it points to, it survives a fork.
struct ThreadLink {
  Ring* ring;
  Word last_out;     // The stamp of the latest out event.
  uint64_t process;  // The Process and thread number that `ring` was made for.
  uint32_t thread;
  uint32_t inside_tid;    // Not 0 while that thread runs the runtime's own code.
  uint64_t program_mask;  // Its signal mask before that.
  uint32_t drops_before_retry;
  uint32_t generation;  // Of the Switches, at its latest word.
  bool shared;          // clone() may have given another thread this same storage.
};

// A function that may be called through a pointer, and the word that names it.
struct Target {
  std::atomic<Target*> next;
  std::atomic<uintptr_t> address;
  Word word;
  uintptr_t key;  // Chooses its bucket. The same as `address`, unless hooks are meant to miss it.
};

// A chained hash table that hooks read without a lock. They read `mask` first, so it grows last. A reader may
// miss an entry while the table changes, and then asks again under the lock.
struct TargetTable {
  std::atomic<uintptr_t> mask;
  std::atomic<std::atomic<Target*>*> buckets;
};

#ifdef __LP64__  // Only such processors have assembly hooks.
static_assert(offsetof(Module, bias) == CALLTAPE_MODULE_BIAS &&
              offsetof(Module, mode) == CALLTAPE_MODULE_MODE);
static_assert(offsetof(Module, switches) == CALLTAPE_MODULE_SWITCHES);
static_assert(offsetof(Module, emulated_pid) == CALLTAPE_MODULE_EMULATED_PID);
static_assert(offsetof(ThreadLink, ring) == CALLTAPE_THREAD_RING);
static_assert(offsetof(ThreadLink, last_out) == CALLTAPE_THREAD_LAST_OUT);
static_assert(offsetof(Target, next) == CALLTAPE_TARGET_NEXT);
static_assert(offsetof(Target, address) == CALLTAPE_TARGET_ADDRESS);
static_assert(offsetof(Target, word) == CALLTAPE_TARGET_WORD);
static_assert(offsetof(TargetTable, mask) == CALLTAPE_TARGETS_MASK);
static_assert(offsetof(TargetTable, buckets) == CALLTAPE_TARGETS_BUCKETS);
#endif

}  // namespace calltape::runtime

extern "C" {
[[gnu::visibility("default"),
  gnu::tls_model(
      "initial-exec")]] extern constinit thread_local calltape::runtime::ThreadLink __calltape_thread;
[[gnu::visibility("default")]] extern constinit calltape::runtime::TargetTable __calltape_targets;
[[gnu::visibility("default")]] uint64_t __calltape_runtime(calltape::runtime::Op op,
                                                           calltape::runtime::Module* module,
                                                           calltape::runtime::Word word, uint64_t value);

[[gnu::visibility("hidden")]] extern constinit calltape::runtime::Module __calltape_module;
// The portable hook of a module. `site` is the number plus the bias; for kPut and kNewTarget it is
// the word.
[[gnu::visibility("hidden")]] uint64_t __calltape_hook(calltape::runtime::Op op, uint64_t site,
                                                       uint64_t frame, uint64_t value);
}
