// How deep each thread went into its stack, and through which calls.
#pragma once

#include <vector>

#include "tools/calls/call_stream.h"
#include "tools/calls/per_thread.h"

namespace calltape {

// A function in a chain of calls, with all its frames there.
struct StackShare {
  FunctionId function = kNone;
  uint64_t frames = 0;
  uint64_t bytes = 0;  // Down to the next call's frame, so with any untraced code between them.
};

struct DeepestStack {
  ThreadId thread = kNone;
  bool own_stack = true;  // Otherwise that of a fiber or a signal handler.
  // From the outermost call on the stack to the start of the innermost, whose own frame no event measures.
  uint64_t bytes = 0;
  uint64_t depth = 0;
  int64_t time_ns = 0;
  bool partial = false;           // The outermost call began before the tape, so there may be more around it.
  std::vector<StackShare> chain;  // Outermost first. A function that recurs is listed once.
};

class StackUse final : public CallSink {
 public:
  explicit StackUse(const Catalog& catalog) : catalog_(catalog), threads_(catalog) {}

  void open(const Call& call) override;
  void close(const Call& call) override;
  void abandon(const Call& call) override;
  void thread_ended(ThreadId thread) override;

  // For each thread its own stack, and the fullest of the others that it ran on. Deepest first.
  std::vector<DeepestStack> finish();

 private:
  struct Frame {
    FunctionId function = kNone;
    uint32_t address = 0;
    uint32_t first = 0;  // The index of the outermost frame on the same stack.
    bool own_stack = true;
    bool before_tape = false;
    int64_t bytes = 0;  // Below that frame.
  };
  struct Record {
    std::vector<Frame> frames;
    size_t still_open = 0;  // So many of them need no copying for the next record.
    int64_t bytes = -1;
    int64_t time_ns = 0;
  };
  struct ThreadState {
    std::vector<Frame> frames;
    Record own;
    Record other;
    uint64_t suspended_root = 0;  // The serial of the outermost call on its own stack, while it is elsewhere.
  };

  static Frame frame_for(const ThreadState& thread, const Call& call);
  void keep(ThreadId thread, const Record& record);

  const Catalog& catalog_;
  PerThread<ThreadState> threads_;
  std::vector<DeepestStack> deepest_;
};

}  // namespace calltape
