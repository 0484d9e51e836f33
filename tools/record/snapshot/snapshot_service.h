// Answers the requests for a snapshot that reach the recorder through its session.
#pragma once

#include <functional>
#include <future>
#include <string>

#include "runtime/port/linux/session.h"
#include "tools/record/keep/keeper.h"

namespace calltape {

// Whether a path has the form of those that the recorder chooses: `calltape.snapshot-1.tape`.
bool is_snapshot_path(const std::string& path);

class SnapshotService {
 public:
  // The files go beside `output`, or into the working directory if that is a device or a pipe.
  SnapshotService(runtime::Session& session, const TapeWriter& output);

  // Starts on a request, if there is one and none is being written.
  void serve(const std::function<TapeJob()>& take_snapshot);

 private:
  std::string claim_path();

  runtime::Session& session_;
  std::string stem_;
  uint64_t files_ = 0;
  std::future<void> writing_;
};

}  // namespace calltape
