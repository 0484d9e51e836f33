#include "tools/driver/process.h"

#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <string_view>
#include <system_error>
#include <vector>

namespace calltape::driver {
namespace {

std::vector<char*> c_strings(const Words& words) {
  std::vector<char*> strings;
  for (const std::string& word : words) strings.push_back(const_cast<char*>(word.c_str()));
  strings.push_back(nullptr);
  return strings;
}

Words environment_in_c_locale() {
  Words environment = {"LC_ALL=C"};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!std::string_view(*entry).starts_with("LC_ALL=")) environment.emplace_back(*entry);
  }
  return environment;
}

std::system_error cannot_run(const Words& command, int error) {
  return {error, std::generic_category(), "cannot run '" + command.front() + "'"};
}

std::string read_to_end(int descriptor) {
  std::string text;
  std::array<char, 4096> buffer;
  while (true) {
    const ssize_t size = TEMP_FAILURE_RETRY(read(descriptor, buffer.data(), buffer.size()));
    if (size <= 0) return text;
    text.append(buffer.data(), size);
  }
}

// Returns the child's id, or an error number that is negated. Its `streams` go to `output`.
pid_t spawn(const Words& command, char* const* environment, const std::string& input, int output = -1,
            std::initializer_list<int> streams = {}) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const int stream : streams) posix_spawn_file_actions_adddup2(&actions, output, stream);
  if (!input.empty()) posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, input.c_str(), O_RDONLY, 0);
  // We may have blocked signals, so as to clean up after the child.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  pid_t child = 0;
  const int error = posix_spawnp(&child, command.front().c_str(), &actions, &attributes,
                                 c_strings(command).data(), environment);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error != 0 ? -error : child;
}

int status_of(const Words& command, pid_t child) {
  if (child < 0) throw cannot_run(command, -child);
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

Outcome capture(const Words& command, const std::string& input, std::initializer_list<int> streams) {
  std::array<int, 2> pipe_ends{};
  if (pipe2(pipe_ends.data(), O_CLOEXEC) != 0) throw cannot_run(command, errno);
  const auto [read_end, write_end] = pipe_ends;
  const pid_t child = spawn(command, c_strings(environment_in_c_locale()).data(), input, write_end, streams);
  close(write_end);
  std::string output = read_to_end(read_end);
  close(read_end);
  return {status_of(command, child), std::move(output)};
}

}  // namespace

Words program_folders() {
  const char* path = std::getenv("PATH");  // NOLINT(concurrency-mt-unsafe): the launcher has one thread.
  return path != nullptr ? Words(absl::StrSplit(path, ':')) : Words();
}

std::filesystem::path find_program(const std::string& name) {
  for (const std::filesystem::path folder :
       name.find('/') == std::string::npos ? program_folders() : Words{""}) {
    std::error_code error;
    if (access((folder / name).c_str(), X_OK) == 0) return std::filesystem::canonical(folder / name, error);
  }
  return {};
}

Outcome outcome_of(const Words& command, const std::string& input) {
  return capture(command, input, {STDOUT_FILENO, STDERR_FILENO});
}

Outcome errors_of(const Words& command, const std::string& input) {
  return capture(command, input, {STDERR_FILENO});
}

int run(const Words& command, const std::string& input) {
  return status_of(command, spawn(command, environ, input));
}

void replace_process(const Words& command) {
  const std::vector<char*> arguments = c_strings(command);
  execvp(arguments.front(), arguments.data());
  throw cannot_run(command, errno);
}

}  // namespace calltape::driver
