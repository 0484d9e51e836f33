// The runtime's state in a process, and how it starts: once, and again after each fork.
#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>

#include "runtime/module/interface.h"
#include "runtime/port/linux/system.h"

namespace calltape::runtime {

// Read once, when the first module loads.
struct Settings {
  bool exact;
  bool flight_recorder;
  bool crash_handler;
  bool started_off;      // By CALLTAPE=off.
  uint32_t ring_chunks;  // Per thread, for the flight recorder.
  std::string_view executable;
  std::string_view command;
};
const Settings& settings();

// A fork zeroes everything that has this attribute, in the child, whichever function made the fork.
#define CALLTAPE_PER_PROCESS [[gnu::section("calltape_per_process")]] constinit

struct ThreadSlot;

struct Process {
  std::atomic<uint64_t> id;  // 0 until the process has begun.
  uint64_t parent;
  uint32_t pid;
  // Guards the threads, modules and targets, and lasting_memory().
  Mutex mutex;
  std::atomic<uint64_t> lost_for_memory;
  std::atomic<uint32_t> dying;          // A thread has had a fatal signal.
  std::atomic<uint32_t> writing_tape;   // No thread switches chunks meanwhile.
  std::atomic<ThreadSlot*> first_slot;  // Of all that were ever made. The list only grows.
  Shared<uint64_t>* shared_off_since;   // Where the recorder can see it.
  // Keep the process and the tool from switching at once. Each raises its own and then reads the other's, and
  // the process gives way. The tool's is the ticks at which it expires, in case the tool is killed.
  std::atomic<uint32_t> switching;
  std::atomic<uint64_t> tool_switching_until;
};
extern constinit Process process;

// Under qemu-user, which only pretends to know MADV_WIPEONFORK: the id of the process that all this state is
// of. Otherwise 0.
extern constinit std::atomic<uint32_t> emulated_pid;
// Does what such a fork should have done, if this is its child.
void notice_fork();

ProcessFacts process_facts();

// Kept across a fork.
Arena& lasting_memory();

// Blocks all signals and marks the thread as running the runtime's own code. Needed before any lock.
class Inside {
 public:
  Inside();
  ~Inside();
  Inside(const Inside&) = delete;
  Inside& operator=(const Inside&) = delete;

  // If so, a hook comes from a traced function that the runtime called, and is none of the program's
  // business.
  static bool already();

  // Lets through the pending signals that the program neither blocks nor handles.
  static void deliver_unhandled_signals();

 private:
  SignalSet old_mask_ = 0;
};

// Whether the C library and thread-local storage work yet. Safe to call before they do.
bool is_ready();

// Starts the runtime or, after a fork, its new process. Returns whether it is recording. Needs an Inside.
bool begin_process();

// Ends recording for good in this process. Threads that are in a hook finish it.
void stop_recording();
bool is_stopped();

// The value of an environment variable, or nothing.
std::string_view environment(std::string_view name);

// `path` as it can be opened after the program has changed directory. Needs the process's mutex.
std::string_view absolute_path(std::string_view path);

// The same for a library, which qemu-user may take from another root. `path` must be followed by a NUL.
std::string_view path_outside_emulator(std::string_view path);

}  // namespace calltape::runtime
