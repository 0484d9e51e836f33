#include "tools/record/drain/shared_segment.h"

#include <sys/shm.h>

#include <cerrno>
#include <cstdint>
#include <system_error>
#include <utility>

namespace calltape {
namespace {

shmid_ds status_of(int id) {
  shmid_ds status{};
  shmctl(id, IPC_STAT, &status);
  return status;
}

}  // namespace

SharedSegment SharedSegment::create(size_t bytes) {
  const int id = shmget(IPC_PRIVATE, bytes, IPC_CREAT | 0600);
  std::optional<SharedSegment> segment = id >= 0 ? attach(id) : std::nullopt;
  const int error = errno;
  if (id >= 0) shmctl(id, IPC_RMID, nullptr);
  if (!segment) throw std::system_error(error, std::generic_category(), "cannot make System V shared memory");
  return std::move(*segment);
}

std::optional<SharedSegment> SharedSegment::attach(int id) {
  void* memory = shmat(id, nullptr, 0);
  if (reinterpret_cast<intptr_t>(memory) == -1) return std::nullopt;
  return SharedSegment(id, memory);
}

void SharedSegment::remove_orphan(int key, size_t unit) {
  const int id = shmget(key, 0, 0);
  const shmid_ds status = id >= 0 ? status_of(id) : shmid_ds{};
  if (status.shm_segsz != 0 && status.shm_segsz % unit == 0 && status.shm_nattch == 0)
    shmctl(id, IPC_RMID, nullptr);
}

SharedSegment::SharedSegment(SharedSegment&& other) noexcept
    : id_(other.id_), memory_(std::exchange(other.memory_, nullptr)) {}

SharedSegment::~SharedSegment() {
  if (memory_ != nullptr) shmdt(memory_);
}

size_t SharedSegment::size() const { return status_of(id_).shm_segsz; }

uid_t SharedSegment::creator() const { return status_of(id_).shm_perm.cuid; }

pid_t SharedSegment::creating_process() const { return status_of(id_).shm_cpid; }

bool SharedSegment::is_shared() const { return status_of(id_).shm_nattch > 1; }

}  // namespace calltape
