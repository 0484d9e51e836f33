// The program that `calltape record` runs.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace calltape {

// One at a time: it takes over this process's signal handlers. The program starts with the descriptors,
// signal mask and ignored signals that the recorder was given. Signals that someone sends to the recorder are
// passed on; those from the terminal reach the program by themselves.
class Child {
 public:
  // `variables` are NAME=VALUE, for the program's environment; the first marks its descendants. `news` is a
  // futex to raise when it ends. Must be called before any thread is started. Throws std::system_error if
  // there can be no new process. The process waits for `before_exec`.
  Child(const std::vector<std::string>& command, std::vector<std::string> variables,
        std::atomic<uint32_t>& news, const std::function<void(pid_t)>& before_exec);
  ~Child();
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  // Why the program could not be run, or 0.
  [[nodiscard]] int start_error() const { return start_error_; }
  [[nodiscard]] pid_t pid() const { return pid_; }

  // Its wait status, once it has ended. Does not wait.
  std::optional<int> status();

  // Whether the recorder has been asked to stop since the program ended.
  [[nodiscard]] static bool interrupted();

  // Whether some process still has the variable, and so may yet start a traced program.
  [[nodiscard]] bool may_have_descendants() const;

 private:
  std::string variable_;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  pid_t pid_ = 0;
  int start_error_ = 0;
  std::optional<int> status_;
};

}  // namespace calltape
