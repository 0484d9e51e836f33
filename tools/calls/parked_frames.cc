#include "tools/calls/parked_frames.h"

namespace calltape {

void ParkedFrames::park(std::span<const Frame> frames) {
  if (frames.empty()) return;
  const auto run = runs_.emplace_hint(runs_.end(), run_count_++, Run{{frames.begin(), frames.end()}});
  for (size_t index = 0; index < frames.size(); ++index) {
    if (frames[index].untraced) continue;
    make_room_for({run, index});
    places_[key_of(frames[index])] = {run, index};
  }
}

// On aarch64 a local array can end at its function's frame address, and so can a fiber's stack in that array.
bool ParkedFrames::holds_stack_of(const Place& owner, const Place& fiber) {
  constexpr int32_t kSmallestStack = frame_units(2048);
  const Run& outer = owner.run->second;
  const Run& inner = fiber.run->second;
  if (fiber.index != inner.first || owner.frame().call.function == fiber.frame().call.function ||
      owner.frame().call.end != Call::End::kSuspended || fiber.frame().call.end != Call::End::kSuspended)
    return false;
  if (owner.index + 1 == outer.frames.size() || outer.frames[owner.index + 1].untraced)
    return !owner.frame().leaving;
  const uint32_t callee = outer.frames[owner.index + 1].call.address;
  return depth_below(owner.frame().call.address, callee) >= kSmallestStack &&
         depth_below(inner.frames.back().call.address, callee) > 0;
}

// Spares one other frame at most.
void ParkedFrames::make_room_for(const Place& place) {
  const uint32_t address = place.frame().call.address;
  bool spared = false;
  for (Key from = {address, 0};;) {
    const auto old = places_.lower_bound(from);
    if (old == places_.end() || old->first.first != address) return;
    from.second = old->first.second + 1;
    auto [run, index] = old->second;
    if (run == place.run) {
      places_.erase(old);
    } else if (!(holds_stack_of(old->second, place) || holds_stack_of(place, old->second)) ||
               std::exchange(spared, true)) {
      while (index > run->second.first && run->second.frames[index].chained) --index;
      abandon(run, index);
    }
  }
}

const Frame* ParkedFrames::find(uint32_t address, FunctionId function) const {
  const auto place = places_.find({address, function});
  return place != places_.end() ? &place->second.frame() : nullptr;
}

const Frame* ParkedFrames::find_replaced_by(uint32_t entered) const {
  auto place = places_.upper_bound({entered, kNone});
  if (place == places_.begin()) return nullptr;
  --place;
  const Frame& frame = place->second.frame();
  const bool left = frame.leaving && frame.is_outside() && frame.call.end == Call::End::kSuspended;
  return left && depth_below(entered, frame.call.address) <= kMostStackArguments ? &frame : nullptr;
}

const Frame* ParkedFrames::find_above(uint32_t address) const {
  const auto place = places_.upper_bound({address, kNone});
  return place != places_.end() ? &place->second.frame() : nullptr;
}

std::vector<Frame> ParkedFrames::take(const Frame& frame) {
  const auto [run, index] = places_.at(key_of(frame));
  std::vector<Frame>& frames = run->second.frames;
  size_t end = index + 1;
  while (end < frames.size() && frames[end].ends_silently()) ++end;
  const size_t first = std::exchange(run->second.first, end);
  forget(run, first, end);
  const std::span taken = std::span(frames).subspan(first, end - first);
  std::vector<Frame> result(taken.begin(), taken.end());
  if (end == frames.size()) runs_.erase(run);
  return result;
}

void ParkedFrames::forget(Runs::iterator run, size_t from, size_t to) {
  for (size_t index = from; index < to; ++index) {
    const auto place = places_.find(key_of(run->second.frames[index]));
    if (place != places_.end() && place->second.run == run && place->second.index == index)
      places_.erase(place);
  }
}

void ParkedFrames::abandon(Runs::iterator run, size_t from) {
  std::vector<Frame>& frames = run->second.frames;
  forget(run, from, frames.size());
  for (; frames.size() > from; frames.pop_back()) sink_.abandon(frames.back().call);
  if (from == run->second.first) {
    runs_.erase(run);
  } else if (frames.size() < frames.capacity() / 2) {
    frames.shrink_to_fit();
  }
}

// Frames are parked in the order of time, or nearly so.
void ParkedFrames::abandon_before(int64_t ns) {
  while (!runs_.empty() && runs_.begin()->second.frames.back().call.end_ns <= ns)
    abandon(runs_.begin(), runs_.begin()->second.first);
}

}  // namespace calltape
