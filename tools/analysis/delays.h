// Takes delays that tracing caused on one thread, such as waits for the recorder, out of the self times that
// they lengthened.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "tools/calls/call_stream.h"

namespace calltape {

class Delays {
 public:
  void add(int64_t time_ns, int64_t duration_ns) { delays_.emplace_back(time_ns, duration_ns); }

  // The part of a closing call's self time that was such delays. Give it every call that closes.
  int64_t take(const Call& call) {
    int64_t ns = 0;
    for (; !delays_.empty() && delays_.back().first > call.opened_ns; delays_.pop_back())
      ns += delays_.back().second;
    return std::min(ns, call.self_ns);
  }

 private:
  std::vector<std::pair<int64_t, int64_t>> delays_;  // When each ended, and how long it took.
};

}  // namespace calltape
