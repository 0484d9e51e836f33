#include "runtime/port/linux/crash.h"

#include <sys/mman.h>

#include <algorithm>
#include <csignal>

#include "runtime/port/linux/flight_tape.h"
#include "runtime/port/linux/own_stacks.h"
#include "runtime/port/linux/process.h"
#include "runtime/port/linux/recorder_link.h"
#include "runtime/port/linux/threads.h"

// The C library's own sigaction. A sanitizer replaces the usual name with one that delays signals.
extern "C" int __sigaction(int signal, const struct sigaction* action, struct sigaction* old);

namespace calltape::runtime {
namespace {

// Roomy, since those handlers of the program that ask for an alternate stack will run on it too.
constexpr size_t kSignalStackBytes = 1 << 20;

KernelAction crash_action;

bool is_one_of(int signal, std::initializer_list<int> signals) {
  return std::ranges::find(signals, signal) != signals.end();
}

bool ends_process_by_default(int signal) {
  return !is_one_of(signal,
                    {SIGKILL, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT, SIGCHLD, SIGURG, SIGWINCH});
}

// Tapes number signals as most processors do. hppa and SPARC differ.
uint32_t usual_number(int signal) {
  constexpr std::array kInOrder = {SIGHUP,  SIGINT,    SIGQUIT, SIGILL,   SIGTRAP, SIGABRT, SIGBUS,  SIGFPE,
                                   SIGKILL, SIGUSR1,   SIGSEGV, SIGUSR2,  SIGPIPE, SIGALRM, SIGTERM, 0,
                                   SIGCHLD, SIGCONT,   SIGSTOP, SIGTSTP,  SIGTTIN, SIGTTOU, SIGURG,  SIGXCPU,
                                   SIGXFSZ, SIGVTALRM, SIGPROF, SIGWINCH, SIGIO,   SIGPWR,  SIGSYS};
  const auto* place = std::ranges::find(kInOrder, signal);
  // The one that is left, SIGSTKFLT or SIGEMT, takes the free number.
  return place != kInOrder.end() ? place - kInOrder.begin() + 1 : signal < 32 ? 16 : signal;
}

[[gnu::noinline]] void record_crash(int signal, const siginfo_t* info, const Registers& registers) {
  const Inside inside;
  std::optional<Crash> crash;
  if (!is_stopped()) crash.emplace(signal, info, registers, crash_action);
  const EndingFacts ending = {current_thread_number(), std::nullopt, usual_number(signal), cpu::ticks()};
  if (settings().flight_recorder) {
    write_flight_tape(ending);
  } else if (crash && crash->is_first()) {
    const Locked locked(process.mutex);
    RecorderPackets packets;
    packets.ending(process.id, ending);
    write_own_stacks(packets);
  }
}

// An alloca of the distance, which may wrap around, moves the stack pointer on any processor. Stays if
// `to` is 0.
[[gnu::noinline]] void record_crash_at(uintptr_t to, int signal, const siginfo_t* info,
                                       const Registers& registers) {
  const auto from = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  void* gap = __builtin_alloca(to == 0 ? 1 : cpu::kStackGrowsUp ? to - from : from - to);
  record_crash(signal, info, registers);
  asm volatile("" : : "r"(gap) : "memory");
}

// The handler may be on a small stack of the program's, such as the alternate one of a handler that calls
// abort(). To overflow that would change the signal that the program dies of.
void record_crash_on_own_stack(int signal, const siginfo_t* info, const Registers& registers) {
  constexpr size_t kBytes = 64 << 10;  // On each side of its middle, since stacks grow either way.
  // The kernel will take an alternate stack for free meanwhile.
  const SignalSet all = ~SignalSet{0};
  SignalSet old_mask = 0;
  sys(SYS_rt_sigprocmask, SIG_SETMASK, &all, &old_mask, sizeof all);
  const Scratch stack(2 * kBytes);
  const auto begin = reinterpret_cast<uintptr_t>(stack.memory());
  record_crash_at(begin != 0 ? begin + kBytes : 0, signal, info, registers);
  sys(SYS_rt_sigprocmask, SIG_SETMASK, &old_mask, nullptr, sizeof all);
}

void on_fatal_signal(int signal, siginfo_t* info, void* context) {
  // A handler that the program installed later may call the one it replaced. It would not have called the
  // default action, unless for a fault that it could not deal with.
  const bool called_by_program = action_for(signal).handler != on_fatal_signal;
  // The first process of a container ignores the signals that it has no handler for.
  if ((called_by_program || current_pid() == 1) && !is_fault(signal)) return;
  if (current_pid() == process.pid) process.dying = 1;
  // Nothing is recorded of the child of a vfork, or of a fork that has had no event.
  if (process.id != 0 && process.pid == current_pid() && !Inside::already()) {
    record_crash_on_own_stack(
        signal, called_by_program ? nullptr : info,
        called_by_program ? own_registers() : registers_in(static_cast<ucontext_t*>(context)->uc_mcontext));
  }
  // The same signal again, which arrives when the handler returns, so a core file shows the true registers.
  const KernelAction default_action{};
  exchange_action(signal, &default_action, nullptr);
  // After sigsuspend and the like, the mask that comes back may block it.
  if (constexpr int kBits = 8 * sizeof(long); !called_by_program)
    cpu::saved_signal_mask(context)[(signal - 1) / kBits] &= ~(1UL << (signal - 1) % kBits);
  // qemu would take a queued fault for one of its own.
  if (called_by_program || emulated_pid != 0 ||
      sys(SYS_rt_tgsigqueueinfo, current_pid(), current_tid(), signal, info) != 0) {
    sys(SYS_tgkill, current_pid(), current_tid(), signal);
  }
}

}  // namespace

void install_crash_handler() {
  struct sigaction action{};
  action.sa_sigaction = on_fatal_signal;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  std::memset(&action.sa_mask, 0xff, sizeof action.sa_mask);
  // Under `record` the handler waits for the recorder, which must not make the program hard to end.
  const bool only_faults = current_pid() == 1 || !settings().flight_recorder;
  const int saved_errno = errno;
  for (int signal = 1; signal < NSIG; ++signal) {
    if (!ends_process_by_default(signal) || (only_faults && !is_fault(signal))) continue;
    if (action_for(signal).handler != nullptr || __sigaction(signal, &action, nullptr) != 0) continue;
    if (crash_action.handler == nullptr) crash_action = action_for(signal);
  }
  errno = saved_errno;
}

void install_signal_stack(void*& stack) {
  stack_t current{};
  if (sys(SYS_sigaltstack, nullptr, &current) != 0 || (current.ss_flags & SS_DISABLE) == 0) return;
  if (stack == nullptr) {
    stack = map_memory(kSignalStackBytes, AfterFork::kKept);
    const size_t guard = cpu::kStackGrowsUp ? kSignalStackBytes - page_bytes() : 0;
    if (stack != nullptr) sys(SYS_mprotect, static_cast<std::byte*>(stack) + guard, page_bytes(), PROT_NONE);
  }
  const stack_t ours = {stack, 0, kSignalStackBytes};
  if (stack != nullptr) sys(SYS_sigaltstack, &ours, nullptr);
}

}  // namespace calltape::runtime
