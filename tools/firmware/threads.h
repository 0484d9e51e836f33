// Follows what runs on each processor. Each task is a thread, and so is each interrupt of each processor.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tools/firmware/program.h"
#include "tools/firmware/ring_merger.h"
#include "tools/firmware/thread_writer.h"

namespace calltape::firmware {

class Threads {
 public:
  static constexpr uint32_t kMainTid = 1;

  Threads(TapeWriter& tape, uint64_t process) : tape_(tape), process_(process) {}

  // Before the entries of a send.
  void learn(const Send& send);

  // Makes the entry's task and interrupt the ones that run, and returns the thread that it belongs to.
  ThreadWriter& run(const Entry& entry);
  // The thread that run() has last returned for the entry's processor.
  ThreadWriter& running(const Entry& entry) { return innermost(cpu_of(entry)).writer; }
  // After run(). These tell where the handler of an interrupt ends.
  void note_event(const Entry& entry, const Program::Site& site);
  void note_untraced_target(const Entry& entry);
  void announce_handler(const Entry& entry);
  // The thread whose fault the running one handles, or else the running one.
  ThreadWriter& at_fault(const Entry& entry);

  void name_task(const Entry& entry, std::string name);
  // A task that deletes itself ends when it has stopped running.
  void delete_task(const Entry& entry);
  void begin_gap(const Entry& entry);
  void end_gap(const Entry& entry);
  // Recording was off, and is on again.
  void resume(const Entry& entry);
  // Nothing more is known of what runs on the entry's processor.
  void lose_sight(const Entry& entry);

  void finish(uint64_t ticks);

 private:
  // A task's is the same on all processors, apart from that of task 0.
  struct Key {
    uint32_t task = 0;
    uint32_t interrupt = 0;
    uint32_t cpu = 0;
    auto operator<=>(const Key&) const = default;
  };
  struct Thread {
    ThreadWriter writer;
    Key key;
    // The counts of gaps and pauses that its words know of.
    uint64_t gaps = 0;
    uint64_t pauses = 0;
    std::optional<uint64_t> named_in_send = {};  // If its name is from the table.
  };
  // One run of an interrupt's handler.
  struct Handler {
    Thread* thread = nullptr;
    uint64_t latest_ticks = 0;
    uint32_t announced = 0;              // Calls of calltape_interrupt_enter() that have not ended.
    std::optional<uint32_t> frame = {};  // The outermost that is open.
    runtime::Word missing_exit = 0;      // Of that frame, if it has made a tail call.

    [[nodiscard]] bool may_be_over() const { return announced == 0 && !frame; }
  };
  struct Cpu {
    Thread* task = nullptr;
    bool task_has_run = false;
    std::vector<Handler> handlers;  // The innermost last.
    uint64_t ticks = 0;             // Of the latest entry.
    uint64_t gaps = 0;
    bool in_gap = false;
  };

  static Thread& innermost(Cpu& cpu) {
    return cpu.handlers.empty() ? *cpu.task : *cpu.handlers.back().thread;
  }
  Cpu& cpu_of(const Entry& entry);
  Thread& thread_for(Key key);
  [[nodiscard]] std::string default_name(Key key) const;
  [[nodiscard]] bool is_running(const Thread& thread) const;
  [[nodiscard]] bool has_missed_events(const Thread& thread) const;
  // Marks the gap if a thread that is not running may have run unseen before `ticks`.
  void catch_up(Thread& thread, uint64_t ticks);
  void start(Thread& thread, uint32_t cpu, uint64_t ticks);
  void stop(Thread& thread, proto::Scheduling::Change why, uint32_t cpu, uint64_t ticks);
  void start_innermost(Cpu& cpu, uint32_t number, uint64_t ticks);
  void end_handler(Cpu& cpu, uint32_t number);
  void switch_task(Cpu& cpu, const Entry& entry);

  TapeWriter& tape_;
  uint64_t process_;
  Facts facts_{};
  uint64_t sends_ = 0;
  std::map<uint32_t, std::string> names_;
  std::map<Key, Thread> threads_;
  std::vector<Cpu> cpus_;
  uint32_t last_tid_ = kMainTid;
  // Of all processors, since a task may have run on any.
  uint64_t gaps_ = 0;
  uint32_t open_gaps_ = 0;
  uint64_t pauses_ = 0;
  uint32_t switches_ = 0;
};

}  // namespace calltape::firmware
