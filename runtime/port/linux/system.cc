#include "runtime/port/linux/system.h"

#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

namespace calltape::runtime {
namespace {

enum MutexState : uint8_t { kFree, kHeld, kContended };

constexpr size_t round_up(size_t value, size_t unit) { return (value + unit - 1) / unit * unit; }

// For an emulator that lacks process_vm_readv. A futex call reads a word too, and this one hardly ever waits.
size_t read_after_probing(std::span<const iovec> pages, std::span<std::byte> into) {
  const KernelTime at_once{};
  size_t done = 0;
  for (const auto& [start, size] : pages) {
    const uintptr_t word = reinterpret_cast<uintptr_t>(start) & -sizeof(uint32_t);
    if (sys(SYS_futex, word, FUTEX_WAIT_PRIVATE, 0x9e3779b9, &at_once) == -EFAULT) break;
    std::copy_n(static_cast<const std::byte*>(start), size, into.begin() + done);
    done += size;
  }
  return done;
}

}  // namespace

void Mutex::lock() {
  uint32_t expected = kFree;
  if (state_.compare_exchange_strong(expected, kHeld, std::memory_order_acquire)) return;
  while (state_.exchange(kContended, std::memory_order_acquire) != kFree)
    futex_wait(state_, kContended, 1000);
}

void Mutex::unlock() {
  if (state_.exchange(kFree, std::memory_order_release) == kContended) futex_wake(state_, 1);
}

size_t page_bytes() { return getauxval(AT_PAGESZ); }

void* map_memory(size_t bytes, AfterFork after_fork, size_t alignment) {
  const size_t page = page_bytes();
  bytes = round_up(bytes, page);
  const size_t slack = std::max(alignment, page) - page;
  const auto mapped = reinterpret_cast<uintptr_t>(
      map_pages(nullptr, bytes + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE));
  if (mapped == 0) return nullptr;
  const size_t start = round_up(mapped, alignment);
  if (const size_t before = start - mapped; before != 0) sys(SYS_munmap, mapped, before);
  if (const size_t after = mapped + slack - start; after != 0) sys(SYS_munmap, start + bytes, after);
  // Much of what the runtime maps stays untouched, and huge pages would make all of it take memory.
  sys(SYS_madvise, start, bytes, MADV_NOHUGEPAGE);
  if (after_fork == AfterFork::kZeroed) sys(SYS_madvise, start, bytes, MADV_WIPEONFORK);
  return reinterpret_cast<void*>(start);
}

size_t read_own_memory(uint32_t tid, uintptr_t address, std::span<std::byte> into) {
  const size_t in_first_page = std::min(into.size(), cpu::kPageBytes - address % cpu::kPageBytes);
  const iovec local = {into.data(), into.size()};
  const std::array<iovec, 2> pages = {
      {{reinterpret_cast<void*>(address), in_first_page},
       {reinterpret_cast<void*>(address + in_first_page), into.size() - in_first_page}}};
  const long read = sys(SYS_process_vm_readv, tid, &local, 1, pages.data(), pages.size(), 0);
  return read == -ENOSYS ? read_after_probing(pages, into) : std::max(0L, read);
}

void* Arena::allocate(size_t bytes, AfterFork after_fork) {
  constexpr size_t kCacheLine = 64;
  constexpr size_t kSmallestBlock = 64 << 10;
  bytes = round_up(bytes, kCacheLine);
  if (bytes > left_) {
    const size_t block = std::max({bytes, kSmallestBlock, total_ / 2});
    void* memory = map_memory(block, after_fork);
    if (memory == nullptr) return nullptr;
    next_ = static_cast<std::byte*>(memory);
    left_ = block;
    total_ += block;
  }
  left_ -= bytes;
  next_ += bytes;
  return next_ - bytes;
}

std::string_view Arena::join(std::initializer_list<std::string_view> pieces) {
  size_t size = 0;
  for (const std::string_view piece : pieces) size += piece.size();
  auto* text = static_cast<char*>(allocate(size + 1));
  if (text == nullptr) return "";
  char* end = text;
  for (const std::string_view piece : pieces) end = std::ranges::copy(piece, end).out;
  return {text, size};
}

int write_all(int descriptor, Bytes bytes) {
  constexpr SignalSet kRaisedByWrite = only_signal(SIGPIPE) | only_signal(SIGXFSZ);
  SignalSet pending = 0;
  sys(SYS_rt_sigpending, &pending, sizeof pending);
  while (!bytes.empty()) {
    const long written = sys(SYS_write, descriptor, bytes.data(), bytes.size());
    if (written == -EINTR) continue;
    if (written < 0) {
      const SignalSet ours = kRaisedByWrite & ~pending;
      const KernelTime at_once{};
      sys(SYS_rt_sigtimedwait, &ours, nullptr, &at_once, sizeof ours);
      return static_cast<int>(-written);
    }
    bytes = bytes.subspan(written);
  }
  return 0;
}

void complain(std::initializer_list<std::string_view> pieces) {
  const auto say = [](std::string_view text) { write_all(STDERR_FILENO, std::as_bytes(std::span(text))); };
  say("calltape: ");
  for (const std::string_view piece : pieces) say(piece);
  say("\n");
}

}  // namespace calltape::runtime
