// System calls without the C library, which may be traced, intercepted, or in the middle of the very call
// that a hook interrupted.
#pragma once

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/syscall.h>

#include <atomic>
#include <bit>
#include <cerrno>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <ctime>
#include <new>
#include <span>
#include <string_view>

#include "runtime/arch/cpu.h"
#include "runtime/core/packet_writer.h"
#include "runtime/port/linux/shared_number.h"

namespace calltape::runtime {

// For a result of sys() that may be an address, and so look negative.
inline bool failed(long result) { return static_cast<unsigned long>(result) > -4096UL; }

inline uint32_t current_pid() { return sys(SYS_getpid); }
inline uint32_t current_tid() { return sys(SYS_gettid); }

inline long open_file(const char* path, int flags, mode_t mode = 0) {
  return sys(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC | O_LARGEFILE, mode);
}

// mmap, from the start of the file if there is one. Null on failure.
inline void* map_pages(void* address, size_t bytes, int protection, int flags, long file = -1) {
#ifdef SYS_mmap2
  const long result = sys(SYS_mmap2, address, bytes, protection, flags, file, 0);
#else
  const long result = sys(SYS_mmap, address, bytes, protection, flags, file, 0);
#endif
  return failed(result) ? nullptr : reinterpret_cast<void*>(result);
}

// Of this kernel.
size_t page_bytes();

// Both take a std::atomic<uint32_t> or a Shared one, and work across processes.
template <typename Atomic>
void futex_wait(Atomic& word, uint32_t expected, unsigned timeout_ms) {
  const KernelTime timeout = {timeout_ms / 1000, static_cast<long>(timeout_ms % 1000) * 1'000'000};
  sys(SYS_futex, &word, FUTEX_WAIT, stored_as(word, expected), &timeout);
}
template <typename Atomic>
void futex_wake(Atomic& word, int waiters = INT32_MAX) {
  sys(SYS_futex, &word, FUTEX_WAKE, waiters);
}

// The kernel's set of signals is an array of longs, and a sigset_t starts with one.
using SignalSet = uint64_t;
constexpr SignalSet only_signal(int signal) {
  const bool halves_swapped = kThisProcessor.big_endian && sizeof(long) < sizeof(SignalSet);
  return std::rotl(SignalSet{1} << (signal - 1), halves_swapped ? 32 : 0);
}

// The kernel's struct sigaction. Processors differ in what follows the flags.
struct KernelAction {
  void (*handler)(int, siginfo_t*, void*);
  unsigned long flags;
  std::array<unsigned long, 3> rest;
};

// Either may be null. SPARC wants the size as a fifth argument, and the others as the fourth.
inline void exchange_action(int signal, const KernelAction* action, KernelAction* old) {
  sys(SYS_rt_sigaction, signal, action, old, sizeof(SignalSet), sizeof(SignalSet));
}

inline KernelAction action_for(int signal) {
  KernelAction action{};
  exchange_action(signal, nullptr, &action);
  return action;
}

// The tightest of a few readings, since any one may be interrupted.
inline ClockReading read_clocks() {
  ClockReading best{};
  uint64_t best_width = UINT64_MAX;
  for (int attempt = 0; attempt < 4; ++attempt) {
    const uint64_t before = cpu::ticks();
    const uint64_t monotonic = nanoseconds_of(CLOCK_MONOTONIC);
    const uint64_t width = cpu::ticks() - before;
    if (width >= best_width) continue;
    best_width = width;
    best = {before + width / 2, monotonic, nanoseconds_of(CLOCK_REALTIME)};
  }
  return best;
}

// All zeros is unlocked.
class Mutex {
 public:
  void lock();
  void unlock();

 private:
  std::atomic<uint32_t> state_;
};

class Locked {
 public:
  explicit Locked(Mutex& mutex) : mutex_(mutex) { mutex_.lock(); }
  ~Locked() { mutex_.unlock(); }
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;

 private:
  Mutex& mutex_;
};

enum class AfterFork : uint8_t { kKept, kZeroed };

// Zeroed pages that take no memory until touched, or null.
void* map_memory(size_t bytes, AfterFork after_fork, size_t alignment = 1);

// Reads up to cpu::kPageBytes, and returns how many it could. The kernel does the reading, so that no address
// can fault. `tid` is that of the calling thread, since the first may have ended.
size_t read_own_memory(uint32_t tid, uintptr_t address, std::span<std::byte> into);

// Zeroed memory for a while.
class Scratch {
 public:
  explicit Scratch(size_t bytes)
      : bytes_(bytes), memory_(bytes != 0 ? map_memory(bytes, AfterFork::kKept) : nullptr) {}
  ~Scratch() {
    if (memory_ != nullptr) sys(SYS_munmap, memory_, bytes_);
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  // Null if there is none.
  [[nodiscard]] void* memory() const { return memory_; }

 private:
  size_t bytes_;
  void* memory_;
};

// Zeroed memory that is never given back. All zeros is an empty arena. Not thread-safe.
class Arena {
 public:
  void* allocate(size_t bytes, AfterFork after_fork = AfterFork::kKept);

  template <typename T>
  T* make(AfterFork after_fork = AfterFork::kKept) {
    void* memory = allocate(sizeof(T), after_fork);
    return memory != nullptr ? new (memory) T{} : nullptr;
  }

  // The joined pieces, with a NUL after them. Empty if there is no memory.
  std::string_view join(std::initializer_list<std::string_view> pieces);

 private:
  std::byte* next_;
  size_t left_;
  size_t total_;
};

class Decimal {
 public:
  explicit Decimal(uint64_t value) {
    do digits_[--start_] = static_cast<char>('0' + value % 10);
    while ((value /= 10) != 0);
  }
  [[nodiscard]] std::string_view text() const { return {digits_.data() + start_, digits_.size() - start_}; }

 private:
  std::array<char, 20> digits_{};
  size_t start_ = digits_.size();
};

// Writes all bytes, or returns the error number. Takes back the signal that a failed write raises, so it must
// be called with signals blocked.
int write_all(int descriptor, Bytes bytes);

// Writes "calltape: ", the pieces and a newline to stderr. Must be called with signals blocked.
void complain(std::initializer_list<std::string_view> pieces);

}  // namespace calltape::runtime
