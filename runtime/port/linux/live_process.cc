#include "runtime/port/linux/live_process.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/uio.h>

#include <algorithm>
#include <cstring>
#include <utility>

namespace calltape::runtime {
namespace {

constexpr size_t kStatusBytes = 64 << 10;
constexpr size_t kFirstMapsBytes = 256 << 10;
constexpr size_t kMostMapsBytes = 256 << 20;

// A file of a process or, unless `tid` is 0, of one of its threads. Returns a negated error number on
// failure.
long open_in_proc(uint32_t pid, uint32_t tid, std::string_view name) {
  std::array<char, 48> path{};
  auto* end = path.begin();
  const auto add = [&](std::string_view piece) { end = std::ranges::copy(piece, end).out; };
  add("/proc/");
  add(pid != 0 ? Decimal(pid).text() : "self");
  add(tid != 0 ? "/task/" : "");
  add(tid != 0 ? Decimal(tid).text() : "");
  add("/");
  add(name);
  return open_file(path.data(), O_RDONLY);
}

struct ProcText {
  std::string_view text;
  long error = 0;
};

ProcText read_in_proc(uint32_t pid, uint32_t tid, std::string_view name, void* room, size_t room_bytes) {
  const long file = open_in_proc(pid, tid, name);
  if (file < 0) return {"", -file};
  auto* text = static_cast<char*>(room);
  size_t size = 0;
  long count = 0;
  while (size < room_bytes && (count = sys(SYS_read, file, text + size, room_bytes - size)) > 0)
    size += count;
  sys(SYS_close, file);
  return {{text, size}, -std::min(count, 0L)};
}

// Takes what comes before the separator, and drops that too.
std::string_view take_until(std::string_view& text, char separator) {
  const size_t size = std::ranges::find(text, separator) - text.begin();
  const std::string_view taken(text.data(), size);
  text.remove_prefix(std::min(size + 1, text.size()));
  return taken;
}

uint64_t number_in(std::string_view text, unsigned base) {
  if (text.starts_with("0x")) text.remove_prefix(2);
  uint64_t number = 0;
  for (const char letter : text) {
    const unsigned digit = letter >= 'a' ? letter - 'a' + 10 : letter - '0';
    if (digit >= base) break;
    number = number * base + digit;
  }
  return number;
}

// The last value in a line of proc_pid_status(5).
std::string_view field_in(std::string_view status, std::string_view key) {
  while (!status.empty()) {
    std::string_view line = take_until(status, '\n');
    if (take_until(line, ':') != key) continue;
    line.remove_prefix(line.rfind('\t') + 1);
    return line;
  }
  return "";
}

uint64_t switches_in(std::string_view status) {
  return number_in(field_in(status, "voluntary_ctxt_switches"), 10) +
         number_in(field_in(status, "nonvoluntary_ctxt_switches"), 10);
}

// See proc_pid_maps(5).
Region region_in(std::string_view line) {
  Region region{};
  region.begin = number_in(take_until(line, '-'), 16);
  region.end = number_in(take_until(line, ' '), 16);
  const std::string_view rights = take_until(line, ' ');
  region.readable = rights.starts_with('r');
  region.writable = rights.size() > 1 && rights[1] == 'w';
  region.executable = rights.size() > 2 && rights[2] == 'x';
  region.shared = rights.ends_with('s');
  region.file_offset = number_in(take_until(line, ' '), 16);
  take_until(line, ' ');
  region.inode = number_in(take_until(line, ' '), 10);
  while (line.starts_with(' ')) line.remove_prefix(1);
  region.path = line;
  return region;
}

}  // namespace

ThreadIds::ThreadIds(uint32_t pid) : folder_(open_in_proc(pid, 0, "task")) {}

ThreadIds::~ThreadIds() {
  if (folder_ >= 0) sys(SYS_close, folder_);
}

uint32_t ThreadIds::next() {
  while (true) {
    if (used_ == filled_) {
      used_ = 0;
      filled_ = std::max(0L, sys(SYS_getdents64, folder_, entries_.data(), entries_.size()));
      if (filled_ == 0) return 0;
    }
    const char* entry = &entries_[used_];
    uint16_t size = 0;
    std::memcpy(&size, entry + offsetof(dirent64, d_reclen), sizeof size);
    used_ += size;
    if (const uint32_t tid = number_in(entry + offsetof(dirent64, d_name), 10); tid != 0) return tid;
  }
}

// See proc_pid_syscall(5).
ThreadState state_of_thread(uint32_t pid, uint32_t tid) {
  using Kind = ThreadState::Kind;
  std::array<char, 192> room{};
  auto [text, error] = read_in_proc(pid, tid, "syscall", room.data(), room.size());
  if (error != 0) return {error == ENOENT || error == ESRCH ? Kind::kEnded : Kind::kOffLimits};
  if (text.starts_with("running")) return {Kind::kRunning};
  ThreadState state = {Kind::kBlocked};
  while (!text.empty())
    state.stack_pointer = std::exchange(state.program_counter, number_in(take_until(text, ' '), 16));
  return state.stack_pointer != 0 ? state : ThreadState{Kind::kEnded};
}

LiveProcess::LiveProcess(uint32_t pid)
    : pid_(pid), living_tid_(pid != 0 ? pid : current_tid()), status_(kStatusBytes) {
  if (status_.memory() == nullptr) return;
  uint32_t tid = 0;
  for (ThreadIds threads(pid); !read_regions(tid) && (tid = threads.next()) != 0;) {
    if (pid != 0) living_tid_ = tid;
  }
  main_stack_end =
      pid == 0
          ? getauxval(AT_RANDOM)
          : auxiliary_value(
                std::as_bytes(std::span(read_in_proc(pid, tid, "auxv", status_.memory(), kStatusBytes).text)),
                AT_RANDOM);
}

bool LiveProcess::read_regions(uint32_t tid) {
  std::string_view text;
  for (size_t bytes = kFirstMapsBytes; bytes <= kMostMapsBytes; bytes *= 4) {
    void* room = maps_.emplace(bytes).memory();
    if (room == nullptr) return false;
    text = read_in_proc(pid_, tid, "maps", room, bytes).text;
    if (text.size() < bytes) break;
  }
  const size_t count = std::ranges::count(text, '\n');
  auto* first = static_cast<Region*>(regions_.emplace(count * sizeof(Region)).memory());
  if (first == nullptr) return false;
  for (Region& region : std::span(first, count)) region = region_in(take_until(text, '\n'));
  regions = {first, count};
  return true;
}

bool LiveProcess::read(uintptr_t address, std::span<std::byte> out) const {
  if (pid_ != 0) {
    const iovec local = {out.data(), out.size()};
    const iovec remote = {reinterpret_cast<void*>(address), out.size()};
    return std::cmp_equal(sys(SYS_process_vm_readv, living_tid_, &local, 1, &remote, 1, 0), out.size());
  }
  for (size_t done = 0; done < out.size(); done += cpu::kPageBytes) {
    const std::span piece = out.subspan(done, std::min(cpu::kPageBytes, out.size() - done));
    if (read_own_memory(living_tid_, address + done, piece) != piece.size()) return false;
  }
  return true;
}

std::string_view LiveProcess::status_of(uint32_t tid) {
  return read_in_proc(pid_, tid, "status", status_.memory(), kStatusBytes).text;
}

StackFacts LiveProcess::facts_of_thread(uint32_t tid) {
  const std::string_view status = status_of(tid);
  const std::string_view inner_tid = field_in(status, "NSpid");
  StackFacts facts;
  facts.tid = inner_tid.empty() ? tid : number_in(inner_tid, 10);
  facts.thread_name = field_in(status, "Name");
  return facts;
}

ThreadState::Kind LiveProcess::take_if_blocked(uint32_t tid, StackSaver& saver, StackFacts& facts) {
  const uint64_t switches = switches_in(status_of(tid));
  ThreadState state = state_of_thread(pid_, tid);
  const uint64_t ticks = cpu::ticks();
  // Under an emulator the registers are that one's own.
  const auto code = std::ranges::upper_bound(regions, state.program_counter, {}, &Region::end);
  if (state.kind == ThreadState::Kind::kBlocked &&
      (code == regions.end() || code->begin > state.program_counter || !code->executable)) {
    state.kind = ThreadState::Kind::kOffLimits;
  }
  if (state.kind == ThreadState::Kind::kBlocked) {
    saver.take(*this, registers_at(state.stack_pointer, state.program_counter), false);
    if (state_of_thread(pid_, tid) != state || switches_in(status_of(tid)) != switches) {
      saver.forget();
      state.kind = ThreadState::Kind::kRunning;
    }
  }
  facts = facts_of_thread(tid);
  facts.ticks = ticks;
  facts.running = state.kind == ThreadState::Kind::kRunning;
  return state.kind;
}

}  // namespace calltape::runtime
