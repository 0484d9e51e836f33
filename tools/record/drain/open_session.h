// The recorder's side of a runtime::Session.
#pragma once

#include <string>

#include "runtime/port/linux/session.h"
#include "tools/record/drain/shared_segment.h"

namespace calltape {

class OpenSession {
 public:
  OpenSession(bool exact, bool crash_stacks, uint64_t backlog_bytes);
  ~OpenSession() { pthread_mutex_unlock(&shared().recorder.mutex); }
  OpenSession(const OpenSession&) = delete;
  OpenSession& operator=(const OpenSession&) = delete;

  [[nodiscard]] runtime::Session& shared() const {
    return *static_cast<runtime::Session*>(segment_.memory());
  }

  // NAME=VALUE, by which processes find it.
  [[nodiscard]] std::string variable() const;

  [[nodiscard]] bool has_members() const { return segment_.is_shared(); }

  // Succeeds if no process has joined, and then none can.
  [[nodiscard]] bool try_close() const;

 private:
  SharedSegment segment_;
};

}  // namespace calltape
