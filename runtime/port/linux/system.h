// System calls without the C library, which may be traced, intercepted, or in the middle of the very call
// that a hook interrupted.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <ctime>
#include <new>
#include <span>
#include <string_view>

#include "runtime/arch/x86_64/cpu.h"
#include "runtime/core/packet_writer.h"

namespace calltape::runtime {

// Returns a negated error number on failure.
template <typename... Arguments>
long sys(long number, Arguments... arguments) {
  const std::array<long, 6> all = {(long)arguments...};  // A C cast, for pointers and integers alike.
  return cpu::system_call(number, all[0], all[1], all[2], all[3], all[4], all[5]);
}

inline uint32_t current_pid() { return sys(SYS_getpid); }
inline uint32_t current_tid() { return sys(SYS_gettid); }

// Both work across processes.
inline void futex_wait(std::atomic<uint32_t>& word, uint32_t expected, long timeout_ms) {
  const timespec timeout = {timeout_ms / 1000, timeout_ms % 1000 * 1'000'000};
  sys(SYS_futex, &word, FUTEX_WAIT, expected, &timeout);
}
inline void futex_wake(std::atomic<uint32_t>& word, int waiters = INT32_MAX) {
  sys(SYS_futex, &word, FUTEX_WAKE, waiters);
}

// The kernel's struct sigaction.
struct KernelAction {
  void (*handler)(int, siginfo_t*, void*);
  uint64_t flags;
  void (*restorer)();
  uint64_t mask;
};

inline KernelAction action_for(int signal) {
  KernelAction action{};
  sys(SYS_rt_sigaction, signal, nullptr, &action, sizeof action.mask);
  return action;
}

// The tightest of a few readings, since any one may be interrupted.
inline ClockReading read_clocks() {
  const auto nanoseconds = [](clockid_t clock) {
    timespec time{};
    sys(SYS_clock_gettime, clock, &time);
    return static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec;
  };
  ClockReading best{};
  uint64_t best_width = UINT64_MAX;
  for (int attempt = 0; attempt < 4; ++attempt) {
    const uint64_t before = cpu::ticks();
    const uint64_t monotonic = nanoseconds(CLOCK_MONOTONIC);
    const uint64_t width = cpu::ticks() - before;
    if (width >= best_width) continue;
    best_width = width;
    best = {before + width / 2, monotonic, nanoseconds(CLOCK_REALTIME)};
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
void* map_memory(size_t bytes, AfterFork after_fork, size_t alignment = cpu::kPageBytes);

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
