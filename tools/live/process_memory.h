// The memory of a live process, through /proc. The process is never stopped or signalled, since that would
// make some of its system calls fail with EINTR.
#pragma once

#include <sys/types.h>

#include "tools/elf/descriptor.h"
#include "tools/live/memory.h"

namespace calltape {

class ProcessMemory final : public Memory {
 public:
  enum class Access : uint8_t { kRead, kReadAndWrite };

  // Throws std::runtime_error, with a message for the user, if there is no such process or it is off limits.
  ProcessMemory(pid_t pid, Access access);

  [[nodiscard]] std::string name() const override;
  [[nodiscard]] std::vector<Region> data_regions() const override;
  // Fails for good once the process has ended or started another program.
  [[nodiscard]] bool read_bytes(uint64_t address, std::span<std::byte> out) const override;

  // Also writes to code and other read-only pages, where the kernel allows it. Not atomic beyond one byte.
  [[nodiscard]] bool write_bytes(uint64_t address, std::span<const std::byte> bytes) const;

  template <typename T>
  [[nodiscard]] bool write(const T* remote, const T& value) const {
    return write_bytes(reinterpret_cast<uintptr_t>(remote),
                       {reinterpret_cast<const std::byte*>(&value), sizeof(T)});
  }

  [[nodiscard]] pid_t pid() const { return pid_; }
  // The folder in /proc of one of its living threads.
  [[nodiscard]] const std::string& folder() const { return folder_; }

 private:
  pid_t pid_;
  std::string folder_;
  Descriptor file_;
};

// The folder in /proc of a thread of the process that has not ended. Throws std::runtime_error.
std::string folder_of_living_thread(pid_t pid);

// The process id that the text is, if it is one.
std::optional<pid_t> parse_pid(const std::string& text);

}  // namespace calltape
