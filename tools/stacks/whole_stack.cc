#include "tools/stacks/whole_stack.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cstdlib>

#include "instrument/names.h"
#include "runtime/core/word.h"

namespace calltape {
namespace {

using unwind::Method;

// A function that aligns its stack may report its frame address this much too low.
constexpr int32_t kRealignment = 256 >> runtime::kFrameShift;

uint32_t address_of(const unwind::Frame& frame) {
  return static_cast<uint32_t>(frame.frame_address >> runtime::kFrameShift);
}

// What the runtime calls is none of the program's either, nor is the signal that stops a thread at a crash.
void drop_runtime(std::vector<StackFrame>& frames) {
  const auto is_ours = [](const StackFrame& frame) { return frame.name->in_runtime; };
  const auto is_traced = [](const StackFrame& frame) { return frame.name->function != kNone; };
  const auto is_interrupted = [](const StackFrame& frame) { return frame.method == Method::kSignalContext; };
  const auto end = std::ranges::find_if(frames, is_traced);
  auto ours = std::find_if(frames.begin(), end, is_ours);
  if (ours != end && std::none_of(frames.begin(), ours, is_interrupted)) {
    while (ours != frames.end() && is_ours(*ours)) ++ours;
    if (frames.end() - ours > 1 && is_interrupted(ours[1])) ++ours;
    frames.erase(frames.begin(), ours);
  }
  std::erase_if(frames, is_ours);
}

}  // namespace

OpenCalls::OpenCalls(const Catalog& catalog, FrameNames& names, std::span<const SeenCall> calls,
                     size_t certain)
    : catalog_(catalog), names_(names) {
  for (const SeenCall& seen : calls) {
    const Call& call = seen.call;
    const bool traced = catalog.functions[call.function].traced;
    if (groups_.empty() || groups_.back().address != call.address || !traced)
      groups_.push_back({call.address});
    Group& group = groups_.back();
    if (!traced) {
      // A call that has no stamps has no event at its end either.
      group.callee = &call;
      group.callee_is_certain = call.depth < certain || (call.depth == certain && !call.estimated);
    } else if (group.owner == nullptr &&
               (group.callee == nullptr || group.callee->start != Call::Start::kTailCalled)) {
      group.owner = &call;
      group.certain = call.depth < certain;
    } else {
      group.left.push_back(&call);
      group.certain = call.depth < certain;
    }
  }
}

std::vector<unwind::Anchor> OpenCalls::anchors() const {
  std::vector<unwind::Anchor> anchors;
  for (const Group& group : groups_) {
    if (group.owner != nullptr && group.certain)
      anchors.push_back(
          {uint64_t{group.address} << runtime::kFrameShift, names_.code_of(group.owner->function)});
  }
  return anchors;
}

// For each frame its group, or null. Groups keep their order.
std::vector<const OpenCalls::Group*> OpenCalls::match(std::span<const unwind::Frame> frames) const {
  absl::flat_hash_map<uint32_t, const Group*> by_address;
  for (const Group& group : groups_) by_address.emplace(group.address, &group);
  std::vector<const Group*> matches(frames.size());
  std::vector<bool> taken(groups_.size());
  const Group* next = groups_.data();
  for (size_t index = 0; index < frames.size(); ++index) {
    const auto entry = by_address.find(address_of(frames[index]));
    if (frames[index].frame_address == 0 || frames[index].signal_return || entry == by_address.end() ||
        entry->second < next) {
      continue;
    }
    matches[index] = entry->second;
    taken[entry->second - groups_.data()] = true;
    next = entry->second + 1;
  }
  // The rest go by their functions, if their addresses are not known or a little off.
  next = groups_.data();
  for (size_t index = 0; index < frames.size(); ++index) {
    if (matches[index] == nullptr && next != groups_.data() + groups_.size() &&
        !taken[next - groups_.data()] && next->owner != nullptr &&
        names_.of_frame(frames[index]).back().function == next->owner->function &&
        (frames[index].frame_address == 0 ||
         std::llabs(static_cast<int32_t>(address_of(frames[index]) - next->address)) <= kRealignment)) {
      matches[index] = next;
    }
    if (matches[index] != nullptr) next = matches[index] + 1;
  }
  return matches;
}

// As `qsort_r` and `__strlen_avx2` are.
bool OpenCalls::is_named_like(const FrameName& frame, const Call& callee) const {
  return frame.full_name.find(instrument::plain_name(catalog_.functions[callee.function].name)) !=
         std::string::npos;
}

void OpenCalls::name_callee(const Group& group, StackFrame& frame) const {
  if (group.callee == nullptr || frame.call != nullptr || frame.name->function != kNone ||
      !(group.callee_is_certain || is_named_like(*frame.name, *group.callee))) {
    return;
  }
  frame.call = group.callee;
  // A target without a symbol is named by its address.
  const std::string& callee = catalog_.functions[group.callee->function].name;
  if (frame.name->full_name != callee && !callee.starts_with("0x") && callee.find("+0x") == std::string::npos)
    frame.called_as = group.callee->function;
}

void OpenCalls::add_left(const Group& group, std::vector<StackFrame>& frames) const {
  for (const Call* call : group.left)
    frames.push_back({&names_.of_function(call->function), Method::kAnchor, call, kNone, true});
}

void OpenCalls::add_alone(const Group& group, std::vector<StackFrame>& frames) const {
  if (!group.certain) return;
  bool after_unwound = !frames.empty() && frames.back().method != Method::kAnchor;
  const bool may_be_owner = after_unwound && group.owner != nullptr && frames.back().name->name.empty() &&
                            names_.is_in_file_of(*frames.back().name, group.owner->function);
  // A frame in the owner's missing file is its own, if the trace has it call nothing, or what is inside it.
  const bool has_inner = may_be_owner && frames.size() > 1;
  if (may_be_owner && group.callee == nullptr) {
    frames.pop_back();
    after_unwound = false;
  } else if (has_inner && is_named_like(*frames.end()[-2].name, *group.callee)) {
    frames.pop_back();
  }
  const size_t first = frames.size();
  bool gap = after_unwound;
  if (group.callee != nullptr && after_unwound && is_named_like(*frames.back().name, *group.callee)) {
    name_callee(group, frames.back());
    gap = false;
  } else if (group.callee != nullptr && group.callee_is_certain && !has_inner) {
    // With `has_inner`, the callee may be among the frames already, under another name.
    const bool seen = !frames.empty() && (group.owner == nullptr ||
                                          !names_.is_in_file_of(*frames.back().name, group.owner->function));
    frames.push_back({&names_.of_function(group.callee->function), Method::kAnchor, group.callee});
    frames.back().may_not_have_begun = &group == groups_.data() && !seen;
    gap = first != 0;
  }
  if (group.owner != nullptr)
    frames.push_back({&names_.of_function(group.owner->function), Method::kAnchor, group.owner});
  add_left(group, frames);
  if (frames.size() > first) frames[first].after_gap = gap;
}

void OpenCalls::add_unwound(const unwind::Frame& frame, std::vector<StackFrame>& frames) const {
  for (const FrameName& name : names_.of_frame(frame)) frames.push_back({&name, frame.method});
}

void OpenCalls::add_matched(const Group& group, const unwind::Frame& frame,
                            std::vector<StackFrame>& frames) const {
  if (group.owner != nullptr && !frames.empty() && frame.method != Method::kSignalContext)
    name_callee(group, frames.back());
  add_unwound(frame, frames);
  StackFrame& real = frames.back();
  if (group.owner == nullptr) {
    // The tail call may be over, and another function be in its place. Traced code would have recorded that.
    const Call* outermost = group.left.empty() ? group.callee : group.left.back();
    const bool traced_caller = outermost->caller != kNone && catalog_.functions[outermost->caller].traced;
    if (real.name->function != kNone || !(group.certain || is_named_like(*real.name, *group.callee) ||
                                          (traced_caller && !group.callee->estimated))) {
      return;
    }
    Group confirmed = {group.address, group.callee};
    name_callee(confirmed, real);
  } else if (real.name->full_name == catalog_.functions[group.owner->function].name) {
    real.call = group.owner;
  } else if (real.name->name.empty()) {
    real.name = &names_.of_function(group.owner->function);
    real.call = group.owner;
  } else {
    // The callee of its tail call has yet to record that it began.
    frames.push_back({&names_.of_function(group.owner->function), Method::kAnchor, group.owner, kNone, true});
  }
  add_left(group, frames);
}

std::vector<StackFrame> OpenCalls::join(const unwind::Stack& unwound) const {
  const std::vector<const Group*> matches = match(unwound.frames);
  std::vector<StackFrame> frames;
  const Group* next = groups_.data();
  for (size_t index = 0; index < matches.size(); ++index) {
    const unwind::Frame& frame = unwound.frames[index];
    const Group* group = matches[index];
    if (frame.method == Method::kAnchor) {
      for (; group != nullptr && next <= group; ++next) add_alone(*next, frames);
    } else if (group != nullptr) {
      add_matched(*group, frame, frames);
      next = group + 1;  // Any that it passes are off the stack, as after a longjmp.
    } else {
      add_unwound(frame, frames);
    }
  }
  if (unwound.stop != unwind::Stop::kComplete) {
    for (; next != groups_.data() + groups_.size(); ++next) add_alone(*next, frames);
  }
  drop_runtime(frames);
  return frames;
}

}  // namespace calltape
