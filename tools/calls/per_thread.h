// A sink's state for each thread.
#pragma once

#include <utility>
#include <vector>

#include "tools/calls/call_stream.h"

namespace calltape {

// Calls come in long runs from one thread, so that thread's state lies in the sink itself. The time of a
// callback is mostly that of its longest chain of loads, and this takes two loads off each chain.
template <typename State>
class PerThread {
 public:
  explicit PerThread(const Catalog& catalog) : others_(catalog.threads.size()) {}

  [[nodiscard]] bool is_current(ThreadId thread) const { return thread == current_thread_; }
  State& current() { return current_; }

  // Makes the thread the current one.
  State& select(ThreadId thread) {
    if (!is_current(thread)) [[unlikely]] {
      switch_to(thread);
    }
    return current_;
  }

  void forget(ThreadId thread) {
    (is_current(thread) ? current_ : others_[thread]) = State();
    if (is_current(thread)) current_thread_ = kNone;
  }

 private:
  [[gnu::noinline]] void switch_to(ThreadId thread) {
    if (current_thread_ != kNone) others_[current_thread_] = std::move(current_);
    current_ = std::move(others_[thread]);
    current_thread_ = thread;
  }

  ThreadId current_thread_ = kNone;
  State current_;
  std::vector<State> others_;
};

}  // namespace calltape
