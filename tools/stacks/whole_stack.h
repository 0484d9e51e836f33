// Joins the frames that the unwinder finds with the calls that the events show to be open.
#pragma once

#include <span>
#include <vector>

#include "tools/stacks/frame_names.h"
#include "tools/stacks/last_calls.h"
#include "tools/unwind/unwind.h"

namespace calltape {

struct StackFrame {
  const FrameName* name;
  unwind::Method method;
  const Call* call = nullptr;       // If the events have it.
  FunctionId called_as = kNone;     // What traced code called, if the frame has another name.
  bool left_by_tail_call = false;   // It is no longer on the real stack.
  bool may_not_have_begun = false;  // Its event comes before its arguments are worked out.
  bool after_gap = false;           // Frames may be missing just inside it.
};

// The open calls of a thread. They and the names must outlive this and its frames.
class OpenCalls {
 public:
  // `calls` are innermost first. The outermost `certain` of them cannot have returned unnoticed.
  OpenCalls(const Catalog& catalog, FrameNames& names, std::span<const SeenCall> calls, size_t certain);

  [[nodiscard]] std::vector<unwind::Anchor> anchors() const;

  // Innermost first, without the frames of calltape's own code. Beyond the end of an unfinished `unwound` the
  // calls stand alone.
  [[nodiscard]] std::vector<StackFrame> join(const unwind::Stack& unwound) const;

 private:
  // The calls that have one frame address.
  struct Group {
    uint32_t address = 0;
    const Call* callee = nullptr;  // Untraced. It has that frame if `owner` is null, or else the next one.
    const Call* owner = nullptr;   // Traced, and still on the stack.
    std::vector<const Call*> left = {};
    bool certain = true;
    bool callee_is_certain = true;
  };

  [[nodiscard]] std::vector<const Group*> match(std::span<const unwind::Frame> frames) const;
  [[nodiscard]] bool is_named_like(const FrameName& frame, const Call& callee) const;
  void name_callee(const Group& group, StackFrame& frame) const;
  void add_left(const Group& group, std::vector<StackFrame>& frames) const;
  void add_alone(const Group& group, std::vector<StackFrame>& frames) const;
  void add_matched(const Group& group, const unwind::Frame& frame, std::vector<StackFrame>& frames) const;
  void add_unwound(const unwind::Frame& frame, std::vector<StackFrame>& frames) const;

  const Catalog& catalog_;
  FrameNames& names_;
  std::vector<Group> groups_;  // Innermost first.
};

}  // namespace calltape
