#include "tools/unwind/unwind.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <fmt/format.h>

#include "tools/unwind/step.h"

namespace calltape::unwind {
namespace {

// The bits of a frame address that events hold.
uint32_t event_bits(uint64_t address) { return address >> 3; }

// How far the anchor lies above an address.
int64_t height(const Anchor& anchor, uint64_t address) {
  return int64_t{static_cast<int32_t>(event_bits(anchor.frame_address) - event_bits(address))} * 8;
}

class Walk {
 public:
  Walk(const AddressSpace& space, const Thread& thread, const Abi& abi)
      : space_(space),
        thread_(thread),
        abi_(abi),
        memory_(thread.memory, abi),
        stepper_(space, memory_, [this](const Cursor& cursor, uint64_t frame_address, bool weak) {
          return agrees_with_anchors(cursor, frame_address) &&
                 !(weak && belongs_to_another(cursor, frame_address));
        }) {
    for (size_t index = thread.anchors.size(); index-- > 0;)
      anchor_at_[event_bits(thread.anchors[index].frame_address)] = index;
  }

  Stack run() && {
    // Every real frame but a few takes some of the memory, or is an anchor.
    size_t most_frames = 16 + 2 * thread_.anchors.size();
    for (const MemoryBlock& block : thread_.memory) most_frames += block.bytes.size() / abi_.word_size;

    Cursor cursor = stepper_.interrupted_frame(thread_.registers, Method::kRegisters);
    while (true) {
      stack_.frames.push_back(cursor.frame);
      Outcome outcome = leave(cursor);
      if (Failure* failure = std::get_if<Failure>(&outcome)) {
        if (failure->stop == Stop::kComplete || !has_anchor_beyond(cursor))
          return finish(std::move(*failure));
        stack_.gaps.push_back(std::move(failure->reason));
        cursor = take_anchor(cursor);
        continue;
      }
      cursor = std::get<Step>(outcome).caller;
      const bool again = cursor.frame.method == Method::kSignalContext &&
                         !interruptions_.insert(stack_pointer(cursor)).second;
      if (again || stack_.frames.size() >= most_frames)
        return finish({Stop::kBadFrame, "the frames form a loop"});
    }
  }

 private:
  [[nodiscard]] uint64_t stack_pointer(const Cursor& cursor) const {
    return cursor.registers.get(abi_.stack_pointer).value_or(cursor.frame.frame_address);
  }

  [[nodiscard]] const Anchor* next_anchor() const {
    return next_anchor_ < thread_.anchors.size() ? &thread_.anchors[next_anchor_] : nullptr;
  }

  [[nodiscard]] uint64_t whole_address(const Anchor& anchor, const Cursor& near) const {
    return abi_.wrap((stack_pointer(near) & ~uint64_t{7}) + height(anchor, stack_pointer(near)));
  }

  // Whether the next anchor is the cursor's own frame, to judge by its function.
  [[nodiscard]] bool is_next_anchor(const Cursor& cursor) const {
    const Anchor* anchor = next_anchor();
    return anchor != nullptr && !cursor.frame.anchor && height(*anchor, stack_pointer(cursor)) >= 0 &&
           in_same_function(space_, anchor->code, cursor.frame.instruction());
  }

  // No frame may hold another's frame address inside it.
  [[nodiscard]] bool agrees_with_anchors(const Cursor& cursor, uint64_t frame_address) const {
    const Anchor* anchor = next_anchor();
    return anchor == nullptr || height(*anchor, stack_pointer(cursor)) <= 0 ||
           height(*anchor, frame_address) >= 0;
  }

  // Whether the next anchor has this frame address, and is known to be in another function.
  [[nodiscard]] bool belongs_to_another(const Cursor& cursor, uint64_t frame_address) const {
    const Anchor* anchor = next_anchor();
    if (anchor == nullptr || height(*anchor, frame_address) != 0) return false;
    const std::optional<Symbol> owner = space_.symbol_at(anchor->code);
    return owner && owner->function != 0 &&
           !in_same_function(space_, anchor->code, cursor.frame.instruction());
  }

  // Steps out of the last frame, and completes it.
  Outcome leave(const Cursor& cursor) {
    if (cursor.frame.method == Method::kAnchor) return stepper_.step_from(cursor, cursor.frame.frame_address);
    Outcome outcome = stepper_.step(cursor);
    if (const Step* step = std::get_if<Step>(&outcome)) {
      if (step->frame_address != 0)
        note_frame_address(cursor, step->frame_address);
      else if (is_next_anchor(cursor))
        note_frame_address(cursor, whole_address(*next_anchor(), cursor));
    } else if (const Failure& failure = std::get<Failure>(outcome); failure.frame_address != 0) {
      note_frame_address(cursor, failure.frame_address);
    } else if (failure.stop != Stop::kComplete && is_next_anchor(cursor)) {
      const uint64_t frame_address = whole_address(*next_anchor(), cursor);
      note_frame_address(cursor, frame_address);
      Outcome second = stepper_.step_from(cursor, frame_address);
      if (std::holds_alternative<Step>(second)) return second;
    }
    return outcome;
  }

  void note_frame_address(const Cursor& cursor, uint64_t frame_address) {
    Frame& frame = stack_.frames.back();
    frame.frame_address = frame_address;
    if (next_anchor() == nullptr) return;
    while (!agrees_with_anchors(cursor, frame_address)) ++next_anchor_;  // The tables know better.
    if (next_anchor() == nullptr || height(*next_anchor(), frame_address) != 0) {
      const auto found = anchor_at_.find(event_bits(frame_address));
      if (found == anchor_at_.end() || found->second < next_anchor_) return;
      next_anchor_ = found->second;
    }
    // Tail calls leave several anchors at one address. The innermost owns the frame.
    frame.anchor = next_anchor_;
    while (next_anchor() != nullptr && height(*next_anchor(), frame_address) == 0) ++next_anchor_;
  }

  // Drops anchors that lie below the cursor: their frames have been left.
  bool has_anchor_beyond(const Cursor& cursor) {
    if (!stack_.frames.back().anchor) {
      while (next_anchor() != nullptr && height(*next_anchor(), stack_pointer(cursor)) <= 0) ++next_anchor_;
    }
    return next_anchor() != nullptr;
  }

  Cursor take_anchor(const Cursor& inside) {
    const Anchor& anchor = *next_anchor();
    Cursor cursor{{.pc = anchor.code,
                   .frame_address = whole_address(anchor, inside),
                   .method = Method::kAnchor,
                   .interrupted = true,
                   .anchor = static_cast<uint32_t>(next_anchor_)},
                  {}};
    while (next_anchor() != nullptr && height(*next_anchor(), anchor.frame_address) == 0) ++next_anchor_;
    return cursor;
  }

  Stack finish(Failure failure) {
    stack_.stop = failure.stop;
    stack_.reason = std::move(failure.reason);
    return std::move(stack_);
  }

  const AddressSpace& space_;
  const Thread& thread_;
  const Abi& abi_;
  const StackMemory memory_;
  const Stepper stepper_;
  absl::flat_hash_map<uint32_t, size_t> anchor_at_;
  size_t next_anchor_ = 0;
  absl::flat_hash_set<uint64_t> interruptions_;  // Their stack pointers.
  Stack stack_;
};

}  // namespace

std::string_view method_name(Method method) {
  switch (method) {
    case Method::kRegisters:
      return "registers";
    case Method::kEhFrame:
      return "eh_frame";
    case Method::kDebugFrame:
      return "debug_frame";
    case Method::kExidx:
      return "exidx";
    case Method::kInstructions:
      return "instructions";
    case Method::kFramePointer:
      return "frame_pointer";
    case Method::kCall:
      return "call";
    case Method::kSignalContext:
      return "signal";
    case Method::kAnchor:
      return "trace";
  }
  return {};
}

Stack unwind(const AddressSpace& space, const Thread& thread) {
  const Abi* abi = abi_of(space.processor());
  if (abi == nullptr) {
    return {
        {},
        Stop::kOtherProcessor,
        fmt::format("stacks can be unwound on x86-64, ARM and aarch64, and this processor is ELF machine {}",
                    static_cast<int>(space.processor())),
        {}};
  }
  if (!thread.registers.get(abi->pc) || !thread.registers.get(abi->stack_pointer))
    return {{}, Stop::kNoMethod, "its registers were not saved", {}};
  return Walk(space, thread, *abi).run();
}

}  // namespace calltape::unwind
