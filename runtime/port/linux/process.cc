#include "runtime/port/linux/process.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <csignal>
#include <cstdlib>

#include "runtime/port/linux/anchor.h"
#include "runtime/port/linux/crash.h"
#include "runtime/port/linux/flight_rings.h"
#include "runtime/port/linux/flight_tape.h"
#include "runtime/port/linux/modules.h"
#include "runtime/port/linux/recorder_link.h"
#include "runtime/port/linux/registers.h"
#include "runtime/port/linux/switches.h"
#include "runtime/port/linux/targets.h"
#include "runtime/port/linux/threads.h"

// runtime.ld gathers the variables of CALLTAPE_PER_PROCESS into whole pages of their own.
extern "C" [[gnu::visibility("hidden")]] std::byte calltape_per_process_begin[],  // NOLINT(*-avoid-c-arrays)
    calltape_per_process_end[];                                                   // NOLINT(*-avoid-c-arrays)

// What at_quick_exit calls. That name is not in the shared C library.
extern "C" int __cxa_at_quick_exit(void (*handler)(), void* library);

namespace calltape::runtime {

CALLTAPE_PER_PROCESS Process process{};

constinit std::atomic<uint32_t> emulated_pid = 0;

constinit Anchor anchor = {Anchor::kMagic, Anchor::kThisMachine, &anchor, Anchor::kVersion};

namespace {

constexpr uint64_t kDefaultRingBytes = 1 << 20;

constinit Settings current_settings{};
Arena lasting_arena;
bool configured = false;
uint64_t latest_process = 0;  // In the child of a fork, its parent.
std::array<char, PATH_MAX> scratch;

// A number of bytes with an optional K, M or G; 0 if the text is none.
uint64_t parse_size(std::string_view text) {
  uint32_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc()) return 0;
  std::string_view unit(end, text.end());
  if (unit.empty()) return number;
  const size_t power = std::string_view("KkMmGg").find(unit.front());
  unit.remove_prefix(1);
  if (power == std::string_view::npos || !(unit.empty() || unit == "B" || unit == "iB")) return 0;
  return uint64_t{number} << (10 * (power / 2 + 1));
}

uint32_t ring_chunks() {
  const std::string_view text = environment("CALLTAPE_RING");
  uint64_t bytes = text.empty() ? kDefaultRingBytes : parse_size(text);
  if (bytes == 0) {
    complain({"CALLTAPE_RING=", text, " is not a size such as 16M; using 1M"});
    bytes = kDefaultRingBytes;
  }
  return std::clamp<uint64_t>(bytes / kChunkBytes, 2, UINT32_MAX);
}

std::string_view read_command(std::string_view program) {
  long size = 0;
  if (const long file = open_file("/proc/self/cmdline", O_RDONLY); file >= 0) {
    size = sys(SYS_read, file, scratch.data(), scratch.size());
    sys(SYS_close, file);
  }
  return lasting_arena.join({size > 0 ? std::string_view(scratch.data(), size) : program});
}

std::string_view read_link(const char* link, std::string_view otherwise) {
  const long size = sys(SYS_readlinkat, AT_FDCWD, link, scratch.data(), scratch.size());
  return size > 0 ? lasting_arena.join({std::string_view(scratch.data(), size)}) : absolute_path(otherwise);
}

void drop_anchor() {
  if (emulated_pid != 0) anchor.machine = Anchor::kEmulated;
  anchor.settings = &current_settings;
  anchor.clocks_at_start = &clocks_at_start();
  anchor.latest_clocks = &latest_clocks();
  anchor.first_module = &first_module();
  anchor.first_target_file = &first_target_file();
  anchor.first_thread = &first_thread();
  anchor.first_ended_chunk = &first_chunk_of_ended_threads();
  anchor.dropped_with_ended_threads = &events_dropped_with_ended_threads();
  anchor.switches = &switches;
  std::atomic_signal_fence(std::memory_order_release);
  anchor.process = &process;
}

// Returns whether to record.
bool configure() {
  // A setuid program must not write a file of its data where, or because, its caller says so.
  if (getauxval(AT_SECURE) != 0) return false;
  const std::string_view mode = environment("CALLTAPE");
  current_settings.started_off = mode == "off";
  if (!mode.empty() && mode != "exact" && mode != "on" && mode != "off") {
    complain({"CALLTAPE=", mode, " is none of on, off and exact; recording as usual"});
  }
  const size_t per_process_bytes = calltape_per_process_end - calltape_per_process_begin;
  constexpr int kNoSuchAdvice = -1;
  if (sys(SYS_madvise, calltape_per_process_begin, per_process_bytes, kNoSuchAdvice) == 0) {
    emulated_pid = current_pid();
  } else if (sys(SYS_madvise, calltape_per_process_begin, per_process_bytes, MADV_WIPEONFORK) != 0) {
    complain({"not recording: the kernel lacks MADV_WIPEONFORK, which came with Linux 4.14"});
    return false;
  }
  const auto* started_as = reinterpret_cast<const char*>(getauxval(AT_EXECFN));
  const std::string_view program = started_as != nullptr ? started_as : "program";
  current_settings.executable = read_link("/proc/self/exe", program);
  current_settings.command = read_command(program);
  current_settings.flight_recorder = !join_session(environment(kSessionVariable));
  current_settings.exact = mode == "exact" || (!current_settings.flight_recorder && session_is_exact());
  if (current_settings.flight_recorder) {
    current_settings.ring_chunks = ring_chunks();
    choose_tape_path(environment("CALLTAPE_OUTPUT"), program);
    __cxa_at_quick_exit(write_flight_tape_at_once, nullptr);
  }
  // Under `record` it is there only to save stacks.
  current_settings.crash_handler =
      current_settings.flight_recorder || (kProcessor != EM_NONE && session_wants_crash_stacks());
  if (current_settings.crash_handler && !current_settings.started_off) install_crash_handler();
  read_switch_settings(!current_settings.started_off);
  drop_anchor();
  return true;
}

void on_process_exit(int status, void* /*unused*/) {
  const Inside inside;
  if (process.id == 0 || process.pid != current_pid()) return;
  const EndingFacts ending{current_thread_number(), status & 0xff, 0, cpu::ticks()};
  if (current_settings.flight_recorder) {
    write_flight_tape(ending);
    complain_of_unmatched_patterns();
  } else {
    const Locked locked(process.mutex);
    RecorderPackets().ending(process.id, ending);
  }
}

// Destructors run from an exit handler, and a handler that is added meanwhile runs after all of them.
[[gnu::destructor]] void after_last_destructor() {
  if (process.id != 0 || (configured && !is_stopped())) on_exit(on_process_exit, nullptr);
}

}  // namespace

const Settings& settings() { return current_settings; }

Arena& lasting_memory() { return lasting_arena; }

ProcessFacts process_facts() {
  return {process.id,
          process.pid,
          process.parent,
          current_settings.command,
          current_settings.exact,
          current_settings.flight_recorder};
}

Inside::Inside() {
  // A stack overflow with SIGSEGV blocked would kill the program before any handler. So let it happen now.
  constexpr ptrdiff_t kDeepestUse = 1536;
  static_cast<void>(static_cast<volatile char*>(
      __builtin_frame_address(0))[cpu::kStackGrowsUp ? kDeepestUse : -kDeepestUse]);
  const SignalSet all = ~SignalSet{0};
  sys(SYS_rt_sigprocmask, SIG_SETMASK, &all, &old_mask_, sizeof all);
  __calltape_thread.program_mask = old_mask_;
  __calltape_thread.inside_tid = __calltape_thread.shared ? current_tid() : 1;
}

Inside::~Inside() {
  __calltape_thread.inside_tid = 0;
  sys(SYS_rt_sigprocmask, SIG_SETMASK, &old_mask_, nullptr, sizeof old_mask_);
}

void Inside::deliver_unhandled_signals() {
  SignalSet pending = 0;
  sys(SYS_rt_sigpending, &pending, sizeof pending);
  pending &= ~__calltape_thread.program_mask;
  for (int signal = 1; signal < NSIG; ++signal) {
    const SignalSet one = only_signal(signal);
    if ((pending & one) == 0 || action_for(signal).handler != nullptr) continue;
    sys(SYS_rt_sigprocmask, SIG_UNBLOCK, &one, nullptr, sizeof one);
    sys(SYS_rt_sigprocmask, SIG_BLOCK, &one, nullptr, sizeof one);
  }
}

bool Inside::already() {
  const uint32_t inside = __calltape_thread.inside_tid;
  return inside != 0 && (!__calltape_thread.shared || inside == current_tid());
}

bool is_ready() {
  char*** variable = &environ;
  asm("" : "+r"(variable));  // Null until the runtime is relocated, whatever the compiler believes.
  return cpu::thread_pointer() != 0 && variable != nullptr && *variable != nullptr;
}

// Such an emulator makes a fork of a vfork too. Chunks need no zeroing, as nothing leads to them afterwards.
void notice_fork() {
  const uint32_t pid = current_pid();
  const uint32_t parent = emulated_pid;
  if (pid == parent) return;
  const Inside inside;
  static std::atomic<uint32_t> noticed_in = 0;
  if (noticed_in.exchange(pid) == pid) {  // By another thread of the child.
    while (emulated_pid != pid) futex_wait(emulated_pid, parent, 1);
    return;
  }
  for (ThreadSlot* slot = process.first_slot; slot != nullptr; slot = slot->next) slot->thread = {};
  cpu::fill_bytes(calltape_per_process_begin, 0, calltape_per_process_end - calltape_per_process_begin);
  std::atomic_thread_fence(std::memory_order_seq_cst);
  for (const LoadedModule* loaded = first_module(); loaded != nullptr; loaded = loaded->next) {
    if (loaded->module != nullptr) loaded->module->emulated_pid = pid;
  }
  emulated_pid = pid;
}

bool begin_process() {
  if (process.id.load(std::memory_order_acquire) != 0 || is_stopped()) return !is_stopped();
  const SwitchLock locked;
  if (!configured) {
    configured = true;
    if (!configure()) stop_recording();
  }
  if (process.id != 0 || is_stopped()) return !is_stopped();
  mend_targets_after_fork();
  process.pid = current_pid();
  if (current_settings.flight_recorder) note_older_tape();
  process.parent = latest_process;
  constexpr uint64_t kOddMultiplier = 0x9e3779b97f4a7c15;
  latest_process = (cpu::ticks() * kOddMultiplier + process.pid) | 1;
  process.id.store(latest_process, std::memory_order_release);
  if (!current_settings.flight_recorder) {
    leave_parents_pools();
    RecorderPackets packets;
    packets.process(process_facts());
    write_modules(packets);
    send_targets(packets);
    process.shared_off_since = shared_off_since();
    if (process.shared_off_since != nullptr) *process.shared_off_since = switches.off_since;
  }
  finish_parents_switch();
  return true;
}

void stop_recording() { switches.ended = true; }

bool is_stopped() { return switches.ended; }

std::string_view environment(std::string_view name) {
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    std::string_view text = *entry;
    if (text.starts_with(name) && text.size() > name.size() && text[name.size()] == '=') {
      text.remove_prefix(name.size() + 1);
      return text;
    }
  }
  return "";
}

std::string_view absolute_path(std::string_view path) {
  if (path.starts_with('/') || sys(SYS_getcwd, scratch.data(), scratch.size()) < 0)
    return lasting_arena.join({path});
  return lasting_arena.join({scratch.data(), "/", path});
}

std::string_view path_outside_emulator(std::string_view path) {
  const long file = open_file(path.data(), O_PATH);
  if (file < 0) return absolute_path(path);
  path = read_link(lasting_arena.join({"/proc/self/fd/", Decimal(file).text()}).data(), path);
  sys(SYS_close, file);
  return path;
}

}  // namespace calltape::runtime
