#include "tools/record/drain/open_session.h"

#include <fmt/core.h>

#include <algorithm>
#include <random>

namespace calltape {

OpenSession::OpenSession(bool exact, bool crash_stacks, uint64_t backlog_bytes)
    : segment_(SharedSegment::create(sizeof(runtime::Session))) {
  runtime::Session& session = shared();
  std::random_device random;
  session.token = uint64_t{random()} << 32 | random();
  session.version = runtime::kSessionVersion;
  session.magic = runtime::Session::kMagic;
  session.machine = static_cast<uint32_t>(runtime::kThisProcessor.machine);
  session.exact = exact ? 1 : 0;
  session.crash_stacks = crash_stacks ? 1 : 0;
  session.backlog_chunks = std::clamp<uint64_t>(backlog_bytes / runtime::kChunkBytes, 1, UINT32_MAX / 2);
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(&session.tool_turn.mutex, &attributes);
  pthread_mutex_init(&session.recorder.mutex, &attributes);
  pthread_mutex_lock(&session.recorder.mutex);
}

std::string OpenSession::variable() const {
  return fmt::format("{}={}:{}", runtime::kSessionVariable, segment_.id(), shared().token);
}

bool OpenSession::try_close() const {
  shared().door = runtime::Session::kClosing;
  shared().door = has_members() ? runtime::Session::kOpen : runtime::Session::kClosed;
  return shared().door == runtime::Session::kClosed;
}

}  // namespace calltape
