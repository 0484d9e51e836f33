#include "tools/record/snapshot/snapshot_service.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <fnmatch.h>
#include <unistd.h>

#include <filesystem>

#include "runtime/port/linux/system.h"

namespace calltape {
namespace {

void answer(runtime::SnapshotRequest& request, uint32_t number, int error, const std::string& path) {
  request.error = error;
  request.path[path.copy(request.path.data(), request.path.size() - 1)] = '\0';
  request.answered = number;
  runtime::futex_wake(request.answered);
}

}  // namespace

bool is_snapshot_path(const std::string& path) {
  return fnmatch("*.snapshot-[1-9]*.tape", std::filesystem::path(path).filename().c_str(), 0) == 0;
}

SnapshotService::SnapshotService(runtime::Session& session, const TapeWriter& output) : session_(session) {
  std::error_code error;
  const std::filesystem::path path =
      output.real_path().value_or(std::filesystem::absolute("calltape", error));
  stem_ = path.extension() == ".tape" ? path.parent_path() / path.stem() : path;
}

// Never that of a file which is there already.
std::string SnapshotService::claim_path() {
  while (true) {
    std::string path = fmt::format("{}.snapshot-{}.tape", stem_, ++files_);
    const int made = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (made >= 0 && close(made) == 0) return path;
    if (errno != EEXIST) throw std::system_error(errno, std::generic_category());
  }
}

void SnapshotService::serve(const std::function<TapeJob()>& take_snapshot) {
  if (writing_.valid() && writing_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return;
  // In turns, so that neither can keep the other waiting.
  const bool tool_first = files_ % 2 == 0;
  for (const bool tool : {tool_first, !tool_first}) {
    runtime::SnapshotRequest& request = tool ? session_.tool_snapshot : session_.program_snapshot;
    const uint32_t number = request.asked;
    if (request.begun == number) continue;
    request.begun = number;
    try {
      TapeJob job = take_snapshot();
      writing_ = in_background([&request, number, job = std::move(job), path = claim_path()] {
        try {
          replace_tape(path, job);
          answer(request, number, 0, path);
        } catch (const std::system_error& error) {
          unlink(path.c_str());
          answer(request, number, error.code().value(), path);
        }
      });
    } catch (const std::system_error& error) {
      answer(request, number, error.code().value(), stem_ + ".snapshot-N.tape");
    }
    return;
  }
}

}  // namespace calltape
