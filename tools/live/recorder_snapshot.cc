#include "tools/live/recorder_snapshot.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <filesystem>
#include <stdexcept>
#include <utility>

#include "runtime/port/linux/live_process.h"
#include "runtime/port/linux/session.h"
#include "runtime/port/linux/system.h"
#include "tools/live/process_memory.h"
#include "tools/record/drain/shared_segment.h"
#include "tools/record/snapshot/snapshot_service.h"

namespace calltape {
namespace {

using runtime::Session;

constexpr auto kPatience = std::chrono::seconds(30);

// The kernel shows a segment's id as the inode of its mapping. This needs no right to read the process's
// memory.
std::optional<SharedSegment> find_session(pid_t pid) {
  constexpr uint64_t kLargestSession = 64 << 10;
  const std::string folder = folder_of_living_thread(pid);
  for (const runtime::LiveProcess process(pid); const runtime::Region& mapping : process.regions) {
    if (!mapping.path.starts_with("/SYSV00000000") || mapping.end - mapping.begin > kLargestSession) continue;
    std::error_code error;
    if (!std::filesystem::equivalent(folder + "/ns/ipc", "/proc/self/ns/ipc", error) && !error) break;
    std::optional<SharedSegment> segment = SharedSegment::attach(static_cast<int>(mapping.inode));
    const auto* session = segment ? static_cast<const Session*>(segment->memory()) : nullptr;
    if (session == nullptr || session->magic != Session::kMagic) continue;
    if (session->version != runtime::kSessionVersion || segment->size() != sizeof(Session))
      throw std::runtime_error(
          fmt::format("process {} runs under another version of calltape; use that one", pid));
    return segment;
  }
  return std::nullopt;
}

class Turn {
 public:
  explicit Turn(pthread_mutex_t& mutex) : mutex_(mutex) {
    if (pthread_mutex_lock(&mutex_) == EOWNERDEAD) pthread_mutex_consistent(&mutex_);
  }
  ~Turn() { pthread_mutex_unlock(&mutex_); }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;

 private:
  pthread_mutex_t& mutex_;
};

// Returns the path of the file that the recorder wrote.
std::string ask(Session& session, pid_t pid) {
  const Turn turn(session.tool_turn.mutex);
  runtime::SnapshotRequest& request = session.tool_snapshot;
  const uint32_t number = ++request.asked;
  ++session.news;
  runtime::futex_wake(session.news);
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  for (uint32_t answered = 0; (answered = request.answered) != number;) {
    if (!session.recorder_lives())
      throw std::runtime_error(fmt::format("the recorder of process {} has gone", pid));
    if (request.begun == answered && std::chrono::steady_clock::now() > deadline)
      throw std::runtime_error(
          fmt::format("the recorder of process {} does not answer; it may be stopped", pid));
    runtime::futex_wait(request.answered, answered, 100);
  }
  std::string path(request.path.data(), strnlen(request.path.data(), request.path.size()));
  if (request.error == ESPIPE)
    throw std::runtime_error(
        "the recorder writes to a pipe or a device, and keeps no copy; use --ring or --slow");
  if (request.error != 0)
    throw std::runtime_error(
        fmt::format("the recorder cannot write {}: {}", path, std::strerror(request.error)));
  return path;
}

}  // namespace

std::optional<std::vector<pid_t>> processes_recorded_by(pid_t pid) {
  const std::optional<SharedSegment> segment = find_session(pid);
  if (!segment || segment->creating_process() != pid) return std::nullopt;
  const auto is_session = [&](const runtime::Region& mapping) {
    return mapping.path.starts_with("/SYSV") && std::cmp_equal(mapping.inode, segment->id());
  };
  std::vector<pid_t> members;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    const std::optional<pid_t> other = parse_pid(entry.path().filename());
    if (other && other != pid && other != getpid() &&
        std::ranges::any_of(runtime::LiveProcess(*other).regions, is_session))
      members.push_back(*other);
  }
  return members;
}

std::optional<std::string> snapshot_recorder(pid_t pid, const std::optional<std::string>& output) {
  const std::optional<SharedSegment> segment = find_session(pid);
  if (!segment) return std::nullopt;
  std::string path = ask(*static_cast<Session*>(segment->memory()), pid);

  // The program can write to the session too, and must not get any other file moved.
  const Descriptor file(path, O_RDONLY | O_NOFOLLOW);
  struct stat status{};
  if (!is_snapshot_path(path) || fstat(file.number(), &status) != 0 || !S_ISREG(status.st_mode) ||
      status.st_uid != segment->creator()) {
    throw std::runtime_error(
        fmt::format("the recorder's answer, {}, is no snapshot that can be reached from here", path));
  }
  std::error_code error;
  if (!output) return path;
  if (std::filesystem::equivalent(path, *output, error)) return output;
  const auto kind = std::filesystem::symlink_status(*output, error).type();
  const bool plain =
      kind == std::filesystem::file_type::regular || kind == std::filesystem::file_type::not_found;
  if (plain && rename(path.c_str(), output->c_str()) == 0) return output;
  try {
    replace_tape(*output, [&](TapeWriter& writer) {
      writer.begin_as_copy(fmt::format("/proc/self/fd/{}", file.number()), status.st_size, 0);
    });
  } catch (const std::system_error& failure) {
    throw std::runtime_error(fmt::format("{}; the snapshot is in {}", failure.what(), path));
  }
  unlink(path.c_str());
  return output;
}

}  // namespace calltape
