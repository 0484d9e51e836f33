#include "runtime/port/linux/crash.h"

#include <sys/mman.h>

#include <algorithm>
#include <csignal>

#include "runtime/port/linux/flight_tape.h"
#include "runtime/port/linux/process.h"
#include "runtime/port/linux/threads.h"

// The C library's own sigaction. A sanitizer replaces the usual name with one that delays signals.
extern "C" int __sigaction(int signal, const struct sigaction* action, struct sigaction* old);

namespace calltape::runtime {
namespace {

// Roomy, since those handlers of the program that ask for an alternate stack will run on it too.
constexpr size_t kSignalStackBytes = 1 << 20;

bool is_one_of(int signal, std::initializer_list<int> signals) {
  return std::ranges::find(signals, signal) != signals.end();
}

bool is_fault(int signal) {
  return is_one_of(signal, {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS});
}

bool ends_process_by_default(int signal) {
  return !is_one_of(signal,
                    {SIGKILL, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT, SIGCHLD, SIGURG, SIGWINCH});
}

void on_fatal_signal(int signal, siginfo_t* info, void* context) {
  // A handler that the program installed later may call the one it replaced. It would not have called the
  // default action, unless for a fault that it could not deal with.
  const bool called_by_program = action_for(signal).handler != on_fatal_signal;
  // The first process of a container ignores the signals that it has no handler for.
  if ((called_by_program || current_pid() == 1) && !is_fault(signal)) return;
  if (current_pid() == process.pid) process.dying = 1;
  if (!Inside::already()) {
    const Inside inside;
    write_flight_tape({current_thread_number(), std::nullopt, static_cast<uint32_t>(signal), cpu::ticks()});
  }
  // The same signal again, which arrives when the handler returns, so a core file shows the true registers.
  const KernelAction default_action{};
  sys(SYS_rt_sigaction, signal, &default_action, nullptr, sizeof default_action.mask);
  // After sigsuspend and the like, the mask that comes back may block it.
  if (!called_by_program)
    static_cast<ucontext_t*>(context)->uc_sigmask.__val[0] &= ~(uint64_t{1} << (signal - 1));
  if (called_by_program || sys(SYS_rt_tgsigqueueinfo, current_pid(), current_tid(), signal, info) != 0) {
    sys(SYS_tgkill, current_pid(), current_tid(), signal);
  }
}

}  // namespace

void install_crash_handler() {
  struct sigaction action{};
  action.sa_sigaction = on_fatal_signal;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  std::memset(&action.sa_mask, 0xff, sizeof action.sa_mask);
  const bool ignores_by_default = current_pid() == 1;
  const int saved_errno = errno;
  for (int signal = 1; signal < NSIG; ++signal) {
    if (!ends_process_by_default(signal) || (ignores_by_default && !is_fault(signal))) continue;
    if (action_for(signal).handler == nullptr) __sigaction(signal, &action, nullptr);
  }
  errno = saved_errno;
}

void install_signal_stack(void*& stack) {
  stack_t current{};
  if (sys(SYS_sigaltstack, nullptr, &current) != 0 || (current.ss_flags & SS_DISABLE) == 0) return;
  if (stack == nullptr) {
    stack = map_memory(kSignalStackBytes, AfterFork::kKept);
    if (stack != nullptr) sys(SYS_mprotect, stack, cpu::kPageBytes, PROT_NONE);
  }
  const stack_t ours = {stack, 0, kSignalStackBytes};
  if (stack != nullptr) sys(SYS_sigaltstack, &ours, nullptr);
}

}  // namespace calltape::runtime
