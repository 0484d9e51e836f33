// A running process as /proc shows it: this one, or another. Nothing here stops or signals a thread, and all
// is safe in a signal handler.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "runtime/port/linux/stack_saver.h"
#include "runtime/port/linux/system.h"

namespace calltape::runtime {

// The ids of a process's threads. A `pid` of 0 stands for this process, here and below.
class ThreadIds {
 public:
  explicit ThreadIds(uint32_t pid);
  ~ThreadIds();
  ThreadIds(const ThreadIds&) = delete;
  ThreadIds& operator=(const ThreadIds&) = delete;

  // 0 after the last.
  uint32_t next();

 private:
  long folder_;
  alignas(8) std::array<char, 256> entries_{};
  long used_ = 0;
  long filled_ = 0;
};

struct ThreadState {
  enum class Kind : uint8_t { kEnded, kRunning, kBlocked, kOffLimits };
  Kind kind = Kind::kEnded;
  uintptr_t stack_pointer = 0;  // Of a blocked thread, the kernel tells these two registers.
  uintptr_t program_counter = 0;

  bool operator==(const ThreadState&) const = default;
};
ThreadState state_of_thread(uint32_t pid, uint32_t tid);

class LiveProcess final : public StackSource {
 public:
  // Has no regions if the process is gone or off limits.
  explicit LiveProcess(uint32_t pid);

  [[nodiscard]] bool read(uintptr_t address, std::span<std::byte> out) const override;

  // Its name, which lasts until the next call, and its id as the process itself knows it.
  StackFacts facts_of_thread(uint32_t tid);

  // Has `saver` take the stack, if the thread is blocked and does not stir meanwhile. Sets `facts` anyway.
  ThreadState::Kind take_if_blocked(uint32_t tid, StackSaver& saver, StackFacts& facts);

 private:
  bool read_regions(uint32_t tid);
  std::string_view status_of(uint32_t tid);

  uint32_t pid_;
  uint32_t living_tid_;  // The first thread may have ended, and then has no memory.
  Scratch status_;
  std::optional<Scratch> maps_;
  std::optional<Scratch> regions_;
};

}  // namespace calltape::runtime
