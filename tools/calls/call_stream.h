// The stream of calls that the reader rebuilds from tapes. Every view and export is a CallSink.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/core/processor.h"

namespace calltape {

using FunctionId = uint32_t;
using CallSiteId = uint32_t;
using ThreadId = uint32_t;
using ProcessId = uint32_t;
inline constexpr uint32_t kNone = std::numeric_limits<uint32_t>::max();

// Strings are bytes from the traced program: they need not be UTF-8 and may hold control characters.
struct Function {
  std::string name;  // Demangled, with parameters.
  std::string file;
  uint32_t line = 0;
  bool traced = true;       // False for the target of an indirect call or a library call that has no hooks.
  bool library = false;     // From a system header, or not traced.
  uint32_t module = kNone;  // Of a traced function: the first that holds it.
  uint64_t address = 0;     // Its link-time address there; that of one clone, if it has several.
  bool chosen = false;      // Not traced, but built with --calls.
  bool calls_out = false;   // It has an indirect call, or one into untraced code that is stamped and returns.
  bool called_from_afar = false;  // It is traced, and a caller in another file could not know that.
  bool only_sampled = false;      // Only samples know it. Such functions come last.
  // What --values records of it: the names of its arguments and their fields, as `id`, `point.x` and
  // `return`.
  std::vector<std::string> value_names = {};
  uint64_t hook_address = 0;  // As `address`, but just after its first hook, where it has made its frame.

  // Whether views count its calls even without --library-calls.
  [[nodiscard]] bool is_counted() const { return traced || chosen; }
};

// Where a function called through a pointer, or called the untraced code that called back.
struct CallSite {
  std::string file;
  uint32_t line = 0;
  std::string via;        // `ifp->if_output`, a virtual method, or the untraced function that called back.
  bool callback = false;  // `via` is an untraced function.
};

struct Ending {
  enum class Kind : uint8_t {
    kUnknown,  // The tape does not say: the process was killed, or the tape is cut short.
    kExited,   // `code` is the status, if known.
    kSignal,   // `code` is the signal.
    kExec,
    kRunning  // It had not ended: the tape is a snapshot.
  };
  Kind kind = Kind::kUnknown;
  std::optional<int> code;
  ThreadId thread = kNone;       // The one that ended the process if known, else the one with the last event.
  std::string fatal_error = {};  // What firmware died of. The kind is then kSignal, without a code.
};

// Which events a tape was meant to keep, and so why it has gaps.
enum class Keeping : uint8_t { kAll, kNewest, kSlowCalls };

struct Process {
  uint32_t pid = 0;
  ProcessId parent = kNone;  // Set if it is a fork of a process in the tape.
  std::vector<std::string> command;
  bool exact = false;            // Every event was timed.
  bool flight_recorder = false;  // Ran without `calltape record`.
  Ending ending;
  Keeping keeping = Keeping::kAll;
};

struct Thread {
  ProcessId process = 0;
  uint32_t tid = 0;
  std::string name;
  // The fields below are complete once the calls have been read.
  bool deleted = false;  // It is known to have ended before its process, whatever calls it had open.
  uint64_t events = 0;
  uint64_t stamps = 0;
  uint64_t lost_events = 0;
  uint64_t waited_ns = 0;              // For the recorder to catch up.
  std::vector<FunctionId> last_stack;  // The calls still open at its last event, outermost first.
  uint64_t marks = 0;
  uint64_t counter_values = 0;
};

struct Module {
  std::string path;
  uint32_t functions = 0;
  uint32_t sites = 0;
  bool executable = false;
  runtime::Processor processor = {};
};

// An ordinary function that could not be kept from being inlined, so its count may be too low.
struct LeftInline {
  std::string name;
  std::string file;
  uint32_t line = 0;
  std::string reason;
};

// A call for which `record --slow` kept the events around it.
struct SlowCall {
  std::string rule;
  std::string function;     // Demangled.
  ThreadId thread = kNone;  // kNone if the tape has lost its events.
  int64_t begin_ns = 0;
  int64_t end_ns = 0;
  uint64_t over_limit = 0;  // How many calls broke the rule in all, kept or not.
};

// How the tapes were sampled. The numbers are of the whole runs, whatever the tapes kept of them.
struct Sampling {
  int64_t period_ns = 0;  // The longest of all tapes, or 0 if none was sampled.
  bool has_samples = false;
  bool sees_kernel = true;
  bool incomplete = false;  // Some of the tapes were not sampled, or had to drop their oldest samples.
  uint64_t lost = 0;
  int64_t on_cpu_ns = 0;          // Of the traced programs.
  int64_t sampled_ns = 0;         // How much of that has samples.
  int64_t other_programs_ns = 0;  // The samples of descendants that have no traced code.
};

// All that tapes say apart from calls. The tables are whole before the first call and ids index them.
struct Catalog {
  std::vector<Function> functions;  // Also those that were never called.
  std::vector<CallSite> call_sites;
  std::vector<Process> processes;
  std::vector<Thread> threads;
  std::vector<Module> modules;
  std::vector<LeftInline> left_inline;
  std::vector<SlowCall> slow_calls;  // Longest first.
  Sampling sampling;
  uint32_t format_version = 0;
  uint64_t tape_bytes = 0;
  int64_t start_unix_ns = 0;  // The wall clock at time 0.
  // The fields below are complete once the calls have been read.
  int64_t duration_ns = 0;
  uint64_t lost_events = 0;         // Of all threads, and those that belong to none.
  bool damaged = false;             // A tape is cut short or corrupt, so more may be missing than is counted.
  bool switched_off = false;        // Recording was off for some of the time.
  bool some_functions_off = false;  // For some of the time only some functions were recorded.
  // Whole sentences on loss, damage and why a tape is empty. Every view must show them.
  std::vector<std::string> problems;
};

// An argument, a result, or a field of one.
struct Value {
  enum class Kind : uint8_t {
    kUnavailable,
    kSigned,
    kUnsigned,
    kBool,
    kChar,
    kFloat,
    kPointer,  // Also a C string that is null or could not be read.
    kText,
    kStruct
  };

  Kind kind = Kind::kUnavailable;
  std::string_view name;  // These three last as long as the Trace.
  std::string_view type;
  std::string_view enumerator;  // The name of a kSigned or kUnsigned, if it has one.
  uint64_t bits = 0;            // An integer, extended to 64 bits, or an address.
  double real = 0;              // Of a kFloat. A `float` is widened by its decimal digits, so 0.1f is 0.1.
  std::string text;
  bool cut = false;           // The text went on.
  std::vector<Value> fields;  // Those of an array have no names.
};

struct CallValues {
  std::vector<Value> arguments;
  std::optional<Value> result;  // Nothing if the function returns none.
  bool variadic = false;
};

// One call, or one stretch of it between two stack switches. Times are nanoseconds from the tape's start.
struct Call {
  enum class Start : uint8_t {
    kCalled,
    kTailCalled,  // Also a call to itself that the compiler made a loop.
    kResumed,     // Not a new call: it was suspended, and goes on, perhaps on another thread.
    kBeforeTape   // Not a new call: it began before the thread's first event, a gap, a pause or a fork.
  };
  enum class End : uint8_t {
    kReturned,
    kInferred,   // It left no exit event, and later events show that it is over.
    kThrown,     // An exception passed through it.
    kJumped,     // A longjmp left it. Like a suspended call it is later resumed or abandoned.
    kSuspended,  // Its thread switched stacks. It is later resumed or abandoned.
    kUnfinished  // It was still open at the thread's last event, a gap or a pause.
  };

  uint64_t serial = 0;  // Unique; a resumed call keeps it.
  FunctionId function = kNone;
  // The true caller, or kNone if none is known. It is the call around this one, except in a folded cycle of
  // tail calls and for a resumed call.
  FunctionId caller = kNone;
  CallSiteId site = kNone;  // Set for indirect calls and callbacks.
  ThreadId thread = 0;
  uint32_t depth = 0;  // How many calls are open around it.
  // Its frame address in units of 8 bytes, modulo 2^32; a stack grows downwards. That of its caller for an
  // untraced function.
  uint32_t address = 0;
  int64_t begin_ns = 0;   // When the call began; a resumed call keeps it.
  int64_t opened_ns = 0;  // When this stretch began.
  Start start = Start::kCalled;

  // Valid from close().
  End end = End::kReturned;
  bool estimated = false;  // The stamps around it do not pin end_ns - begin_ns down to a tenth.
  int64_t end_ns = 0;
  int64_t self_ns = 0;                 // Of this stretch: its length less that of the calls inside it.
  const CallValues* values = nullptr;  // If it was built with --values. Null in leaf() and abandon().

  [[nodiscard]] bool is_new() const { return start == Start::kCalled || start == Start::kTailCalled; }
  [[nodiscard]] bool is_over() const { return end != End::kJumped && end != End::kSuspended; }
};

// Where a thread was at a moment when it ran.
struct CpuSample {
  struct Frame {
    FunctionId function;
    uint32_t depth;  // That of its open call, or kNone.
  };

  ThreadId thread = 0;
  int64_t time_ns = 0;
  int64_t cpu_ns = 0;     // The time that it stands for.
  bool in_hooks = false;  // Or in the runtime. The last frame called those, if there is any.
  // Outermost first: the open calls, with the untraced functions between and inside them.
  std::vector<Frame> frames;
};

// On each thread open() and close() nest properly, time never runs backwards, and all is closed in the end.
// Threads are interleaved in the order of their stamps. A Call is valid only during the callback.
class CallSink {
 public:
  virtual ~CallSink() = default;
  virtual void open(const Call& call) = 0;
  virtual void close(const Call& call) = 0;
  // A plain call that returned with no event inside. About half of all calls are, so a sink may do this
  // quicker.
  virtual void leaf(const Call& call) {
    open(call);
    close(call);
  }
  // A call that close() left not over will never go on; it ended at that close(). Comes outside the nesting.
  virtual void abandon(const Call& /*call*/) {}
  // The thread stood still until `time_ns`, because the recorder had fallen behind.
  virtual void waited(ThreadId /*thread*/, int64_t /*time_ns*/, int64_t /*duration_ns*/) {}
  // The runtime worked until `time_ns`, as to start a chunk. A sink that does not ask may not be told.
  [[nodiscard]] virtual bool takes_runtime_work() const { return false; }
  virtual void runtime_worked(ThreadId /*thread*/, int64_t /*time_ns*/, int64_t /*duration_ns*/) {}
  // Events are missing here. No call is open.
  virtual void gap(ThreadId /*thread*/, int64_t /*time_ns*/, uint64_t /*lost_events*/) {}
  // Recording was off, or was changed, between these times. Nothing is lost, and no call is open.
  virtual void paused(ThreadId /*thread*/, int64_t /*from_ns*/, int64_t /*to_ns*/) {}
  // From calltape_mark() and calltape_counter().
  virtual void mark(ThreadId /*thread*/, int64_t /*time_ns*/, std::string_view /*text*/) {}
  virtual void counter(ThreadId /*thread*/, int64_t /*time_ns*/, std::string_view /*name*/,
                       double /*value*/) {}
  // Samples come only if this is true, each while its calls are open or soon after.
  [[nodiscard]] virtual bool takes_samples() const { return false; }
  virtual void sample(const CpuSample& /*sample*/) {}
  // The thread has no more events, so what a sink keeps for it can go.
  virtual void thread_ended(ThreadId /*thread*/) {}
};

}  // namespace calltape
