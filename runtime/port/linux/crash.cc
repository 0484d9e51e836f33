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

void on_fatal_signal(int signal, siginfo_t* info, void* context) {
  // A handler that the program installed later may call the one it replaced. It would not have called the
  // default action, unless for a fault that it could not deal with.
  const bool called_by_program = action_for(signal).handler != on_fatal_signal;
  // The first process of a container ignores the signals that it has no handler for.
  if ((called_by_program || current_pid() == 1) && !is_fault(signal)) return;
  if (current_pid() == process.pid) process.dying = 1;
  if (!Inside::already()) {
    const Inside inside;
    write_flight_tape({current_thread_number(), std::nullopt, usual_number(signal), cpu::ticks()});
  }
  // The same signal again, which arrives when the handler returns, so a core file shows the true registers.
  const KernelAction default_action{};
  exchange_action(signal, &default_action, nullptr);
  // After sigsuspend and the like, the mask that comes back may block it.
  if (constexpr int kBits = 8 * sizeof(long); !called_by_program)
    static_cast<ucontext_t*>(context)->uc_sigmask.__val[(signal - 1) / kBits] &=
        ~(1UL << (signal - 1) % kBits);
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
    const size_t guard = cpu::kStackGrowsUp ? kSignalStackBytes - page_bytes() : 0;
    if (stack != nullptr) sys(SYS_mprotect, static_cast<std::byte*>(stack) + guard, page_bytes(), PROT_NONE);
  }
  const stack_t ours = {stack, 0, kSignalStackBytes};
  if (stack != nullptr) sys(SYS_sigaltstack, &ours, nullptr);
}

}  // namespace calltape::runtime
