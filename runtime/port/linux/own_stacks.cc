#include "runtime/port/linux/own_stacks.h"

#include <sys/resource.h>

#include <utility>

#include "runtime/port/linux/live_process.h"
#include "runtime/port/linux/process.h"
#include "runtime/port/linux/threads.h"

namespace calltape::runtime {
namespace {

// The C library uses it to change the user of all threads, and so lets no program block it.
constexpr int kStopSignal = 33;
constexpr long kStopWaitMs = 20;
constexpr int kMostStopWaits = 50;
// For a snapshot, in all. Threads that need a new chunk wait meanwhile.
constexpr int kMostMsToBlock = 10;

// Lies on the stack of a thread that stands still.
struct StoppedThread {
  StoppedThread* next;
  uint32_t tid;
  const Registers* registers;
};

struct CrashState {
  std::atomic<uint32_t> crashed_tid;
  std::optional<uint64_t> fault_address;
  const Registers* registers;
  std::atomic<StoppedThread*> stopped;
  std::atomic<uint32_t> awaited;  // A futex: about how many threads have yet to stop.
  std::atomic<uint32_t> over;     // A futex.
  KernelAction old_action;
  std::optional<KernelAction> old_fault_action;
  rlimit64 old_files;
};
CALLTAPE_PER_PROCESS CrashState crash{};

const StoppedThread* stopped_thread(uint32_t tid) {
  const StoppedThread* thread = crash.stopped;
  while (thread != nullptr && thread->tid != tid) thread = thread->next;
  return thread;
}

// A thread that went on would see its system call fail. So it does only if the process turns out to survive.
void stand_still(const Registers& registers) {
  if (crash.over != 0) return;
  StoppedThread self = {crash.stopped, current_tid(), &registers};
  while (!crash.stopped.compare_exchange_weak(self.next, &self)) {
  }
  if (--crash.awaited == 0) futex_wake(crash.awaited);
  while (crash.over == 0) futex_wait(crash.over, 0, 1000);
  futex_wait(crash.over, 1, 1000);
}

void on_stop_signal(int /*signal*/, siginfo_t* /*info*/, void* context) {
  stand_still(registers_in(static_cast<const ucontext_t*>(context)->uc_mcontext));
}

// Signals those that have not stopped, since some may be new. Returns whether any may still stop.
bool signal_other_threads(bool first_time) {
  bool any = false;
  ThreadIds threads(0);
  while (const uint32_t tid = threads.next()) {
    if (tid == crash.crashed_tid || stopped_thread(tid) != nullptr) continue;
    if (first_time) ++crash.awaited;
    sys(SYS_tgkill, process.pid, tid, kStopSignal);
    any |= first_time || state_of_thread(0, tid).kind == ThreadState::Kind::kRunning;
  }
  return any;
}

bool is_overflow() {
  constexpr uintptr_t kNear = 1 << 20;
  return crash.fault_address &&
         *crash.fault_address + kNear - crash.registers->values[kStackPointer] < 2 * kNear;
}

void stop_other_threads(KernelAction action) {
  action.handler = on_stop_signal;
  exchange_action(kStopSignal, &action, &crash.old_action);
  // A thread whose alternate stack is too small for the signal gets SIGSEGV instead, which would be the end.
  // But where one stack has overflowed, others may, and those need theirs.
  action.flags &= ~SA_ONSTACK;
  if (!is_overflow()) exchange_action(SIGSEGV, &action, &crash.old_fault_action.emplace());
  for (int waits = 0; waits < kMostStopWaits && signal_other_threads(waits == 0); ++waits) {
    if (const uint32_t awaited = crash.awaited; awaited != 0 || waits != 0)
      futex_wait(crash.awaited, awaited, kStopWaitMs);
  }
}

bool has_recorded(uint32_t tid) {
  const Thread* thread = first_thread();
  while (thread != nullptr && thread->header.tid != tid) thread = thread->next;
  return thread != nullptr;
}

[[gnu::noinline]] void write_calling_thread(LiveProcess& self, StackSaver& saver, bool crashed) {
  StackFacts facts = self.facts_of_thread(current_tid());
  facts.crashed = crashed;
  if (crashed) facts.fault_address = crash.fault_address;
  saver.take(self, crashed ? *crash.registers : own_registers(), crashed);
  saver.write(facts);
}

}  // namespace

[[gnu::noinline]] Registers registers_of_caller() {
  return registers_at(reinterpret_cast<uintptr_t>(__builtin_dwarf_cfa()),
                      reinterpret_cast<uintptr_t>(__builtin_return_address(0)));
}

Crash::Crash(int signal, const siginfo_t* info, const Registers& registers, const KernelAction& action) {
  uint32_t nobody = 0;
  first_ = crash.crashed_tid.compare_exchange_strong(nobody, current_tid());
  if (!first_) {
    stand_still(registers);
    return;
  }
  crash.registers = &registers;
  if (info != nullptr && (signal == SIGSEGV || signal == SIGBUS) && info->si_code > 0 &&
      info->si_code != SI_KERNEL)
    crash.fault_address = reinterpret_cast<uintptr_t>(info->si_addr);
  // The program may have run out of descriptors.
  sys(SYS_prlimit64, 0, RLIMIT_NOFILE, nullptr, &crash.old_files);
  const rlimit64 files = {crash.old_files.rlim_max, crash.old_files.rlim_max};
  if (files.rlim_max != 0) sys(SYS_prlimit64, 0, RLIMIT_NOFILE, &files, nullptr);
  if (kProcessor != EM_NONE) stop_other_threads(action);
}

Crash::~Crash() {
  if (!first_) return;
  if (kProcessor != EM_NONE) {
    KernelAction discard{};  // What is still pending.
    discard.handler = reinterpret_cast<decltype(discard.handler)>(reinterpret_cast<uintptr_t>(SIG_IGN));
    exchange_action(kStopSignal, &discard, nullptr);
    exchange_action(kStopSignal, &crash.old_action, nullptr);
  }
  if (crash.old_fault_action) exchange_action(SIGSEGV, &*crash.old_fault_action, nullptr);
  if (crash.old_files.rlim_max != 0) sys(SYS_prlimit64, 0, RLIMIT_NOFILE, &crash.old_files, nullptr);
  crash.over = 1;
}

void write_own_stacks(PacketWriter& packets) {
  if (kProcessor == EM_NONE) return;
  const bool crashed = crash.crashed_tid == current_tid() && crash.over == 0;
  LiveProcess self(0);
  if (self.regions.empty()) return;  // As without /proc.
  StackSaver saver(packets, process.id);
  saver.write_mappings(self);
  write_calling_thread(self, saver, crashed);
  int ms_left = crashed ? 0 : kMostMsToBlock;
  ThreadIds threads(0);
  while (const uint32_t tid = threads.next()) {
    if (tid == current_tid()) continue;
    if (const StoppedThread* stopped = crashed ? stopped_thread(tid) : nullptr) {
      saver.take(self, *stopped->registers, false);
      saver.write(self.facts_of_thread(tid));
      continue;
    }
    // One that is busy in traced code blocks when its chunk is full.
    StackFacts facts;
    ThreadState::Kind kind{};
    while ((kind = self.take_if_blocked(tid, saver, facts)) == ThreadState::Kind::kRunning && ms_left-- > 0)
      futex_wait(crash.over, crash.over, 1);
    // An emulator has threads of its own.
    if (kind != ThreadState::Kind::kEnded && (emulated_pid == 0 || has_recorded(tid))) saver.write(facts);
  }
}

}  // namespace calltape::runtime
