#include "tools/record/child.h"

#include <absl/strings/numbers.h>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <sstream>
#include <system_error>
#include <tuple>

#include "runtime/port/linux/system.h"

namespace calltape {
namespace {

constexpr std::array kPassedOn = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
// The last two come from writing the tape, and must only make the write fail.
constexpr std::array kOwn = {SIGCHLD, SIGPIPE, SIGXFSZ};

constexpr std::chrono::milliseconds kTooShortForAllIds{50};

std::atomic<pid_t> running_child = 0;
std::atomic<bool> asked_to_stop = false;
std::atomic<std::atomic<uint32_t>*> news_futex = nullptr;

void wake_recorder(int /*signal*/) {
  if (std::atomic<uint32_t>* news = news_futex) {
    ++*news;
    runtime::futex_wake(*news);
  }
}

void pass_on(int signal, siginfo_t* info, void* /*context*/) {
  const pid_t child = running_child;
  if (child == 0) {
    asked_to_stop = true;
    wake_recorder(signal);
  } else if (info->si_code == SI_KERNEL ? signal == SIGHUP && getsid(0) == getpid() : info->si_pid != child) {
    // The terminal signals the whole process group, except that a hang-up goes to the session's leader alone.
    runtime::sys(SYS_kill, child, signal);
  }
}

void install_handlers() {
  struct sigaction action{};
  action.sa_flags = SA_RESTART | SA_SIGINFO;
  action.sa_sigaction = pass_on;
  for (const int signal : kPassedOn) sigaction(signal, &action, nullptr);
  action.sa_flags = SA_RESTART;
  action.sa_handler = wake_recorder;
  for (const int signal : kOwn) sigaction(signal, &action, nullptr);
}

// So that a peer sees the end of a pipe when the program closes it. Standard error stays, for messages.
void close_inherited_descriptors() {
  std::vector<int> inherited;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", error)) {
    const int descriptor = std::stoi(entry.path().filename());
    if (descriptor != STDERR_FILENO && fcntl(descriptor, F_GETFD) == 0) inherited.push_back(descriptor);
  }
  for (const int descriptor : inherited) close(descriptor);
}

std::string contents_of(const std::filesystem::path& path) {
  std::ostringstream contents;
  contents << std::ifstream(path).rdbuf();
  return contents.str();
}

struct ProcessStatus {
  bool runs_a_program;  // Is neither a zombie nor a thread of the kernel.
  uint64_t start_time;
};

// See proc_pid_stat(5).
ProcessStatus status_of(const std::filesystem::path& folder) {
  constexpr size_t kFirstField = 3;
  constexpr size_t kStartTime = 22;
  constexpr size_t kVirtualSize = 23;
  const std::string text = contents_of(folder / "stat");
  std::istringstream after_name(text.substr(text.rfind(')') + 1));
  const std::vector<std::string> fields(std::istream_iterator<std::string>(after_name), {});
  if (fields.size() <= kVirtualSize - kFirstField) return {false, 0};
  return {fields[kVirtualSize - kFirstField] != "0", std::stoull(fields[kStartTime - kFirstField])};
}

}  // namespace

Child::Child(const std::vector<std::string>& command, std::vector<std::string> variables,
             std::atomic<uint32_t>& news, const std::function<void(pid_t)>& before_exec)
    : variable_(variables.front()) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& argument : command) arguments.push_back(const_cast<char*>(argument.c_str()));
  arguments.push_back(nullptr);

  std::array<int, 2> error_pipe{};
  std::array<int, 2> start_pipe{};
  if (pipe2(error_pipe.data(), O_CLOEXEC) != 0 || pipe2(start_pipe.data(), O_CLOEXEC) != 0)
    throw std::system_error(errno, std::generic_category(), "pipe");
  sigset_t all;
  sigset_t original;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, &original);
  // If it is ignored, the kernel discards the program's status.
  const sighandler_t original_on_child = signal(SIGCHLD, SIG_DFL);
  pid_ = fork();
  if (pid_ == 0) {
    close(start_pipe[1]);
    char nothing = 0;
    std::ignore = read(start_pipe[0], &nothing, 1);
    signal(SIGCHLD, original_on_child);
    sigprocmask(SIG_SETMASK, &original, nullptr);
    for (std::string& variable : variables) putenv(variable.data());
    execvp(arguments.front(), arguments.data());
    const int error = errno;
    _exit(write(error_pipe[1], &error, sizeof error) > 0 ? 0 : 1);
  }
  if (pid_ < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process");
  before_exec(pid_);
  for (const int end : start_pipe) close(end);
  running_child = pid_;
  news_futex = &news;
  install_handlers();
  sigdelset(&original, SIGCHLD);
  sigprocmask(SIG_SETMASK, &original, nullptr);

  close(error_pipe[1]);
  if (read(error_pipe[0], &start_error_, sizeof start_error_) > 0) waitpid(pid_, nullptr, 0);
  close(error_pipe[0]);
  close_inherited_descriptors();
}

Child::~Child() {
  running_child = 0;
  news_futex = nullptr;
}

std::optional<int> Child::status() {
  if (int status = 0; !status_ && waitpid(pid_, &status, WNOHANG) == pid_) {
    running_child = 0;
    status_ = status;
  }
  return status_;
}

bool Child::interrupted() { return asked_to_stop; }

// Becoming a subreaper would tell more, but daemons would see it: their parent would not be init.
bool Child::may_have_descendants() const {
  const uint64_t own_start = status_of("/proc/self").start_time;
  // Descendants have higher ids than the program, until the numbers go round. That could not happen unseen in
  // a short run, which would otherwise spend much of its time here.
  pid_t latest = 0;
  std::ifstream("/proc/sys/kernel/ns_last_pid") >> latest;
  const bool is_short = std::chrono::steady_clock::now() - started_ < kTooShortForAllIds;
  const pid_t lowest = is_short && latest >= pid_ ? pid_ : 0;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", error)) {
    pid_t pid = 0;
    if (!absl::SimpleAtoi(entry.path().filename().native(), &pid) || pid < lowest || pid == getpid())
      continue;
    const ProcessStatus status = status_of(entry.path());
    if (!status.runs_a_program || status.start_time < own_start) continue;
    // In the middle of an exec a process has neither arguments nor an environment.
    if (contents_of(entry.path() / "cmdline").empty() ||
        contents_of(entry.path() / "environ").find(variable_) != std::string::npos) {
      return true;
    }
  }
  return false;
}

}  // namespace calltape
