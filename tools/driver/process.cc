#include "tools/driver/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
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

}  // namespace

std::string output_of(const Words& command) {
  std::array<int, 2> pipe_ends{};
  if (pipe2(pipe_ends.data(), O_CLOEXEC) != 0) throw cannot_run(command, errno);
  const auto [read_end, write_end] = pipe_ends;

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, write_end, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, write_end, STDERR_FILENO);
  // Our own stdin may hold the source to compile.
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  pid_t child = 0;
  const int error = posix_spawnp(&child, command.front().c_str(), &actions, nullptr,
                                 c_strings(command).data(), c_strings(environment_in_c_locale()).data());
  posix_spawn_file_actions_destroy(&actions);
  close(write_end);
  std::string output = read_to_end(read_end);
  close(read_end);
  if (error != 0) throw cannot_run(command, error);
  TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  return output;
}

void replace_process(const Words& command) {
  const std::vector<char*> arguments = c_strings(command);
  execvp(arguments.front(), arguments.data());
  throw cannot_run(command, errno);
}

}  // namespace calltape::driver
