#include "tools/calls/parked_frames.h"

namespace calltape {

void ParkedFrames::park(std::span<const Frame> frames) {
  if (frames.empty()) return;
  const auto run = runs_.emplace_hint(runs_.end(), run_count_++, Run{{frames.begin(), frames.end()}});
  for (size_t index = 0; index < frames.size(); ++index) {
    if (frames[index].untraced) continue;
    const auto old = places_.find(frames[index].call.address);
    if (old != places_.end() && old->second.run != run) {
      auto [old_run, old_index] = old->second;
      while (old_index > old_run->second.first && old_run->second.frames[old_index].chained) --old_index;
      abandon(old_run, old_index);
    }
    places_[frames[index].call.address] = {run, index};
  }
}

const Frame* ParkedFrames::find(uint32_t address) const {
  const auto place = places_.find(address);
  return place != places_.end() ? &place->second.run->second.frames[place->second.index] : nullptr;
}

const Frame* ParkedFrames::find_replaced_by(uint32_t entered) const {
  auto place = places_.upper_bound(entered);
  if (place == places_.begin()) return nullptr;
  --place;
  const Frame& frame = place->second.run->second.frames[place->second.index];
  const bool left = frame.leaving && frame.is_outside() && frame.call.end == Call::End::kSuspended;
  return left && depth_below(entered, frame.call.address) <= kMostStackArguments ? &frame : nullptr;
}

const Frame* ParkedFrames::find_above(uint32_t address) const {
  const auto place = places_.upper_bound(address);
  return place != places_.end() ? find(place->first) : nullptr;
}

std::vector<Frame> ParkedFrames::take(uint32_t address) {
  const auto [run, index] = places_.at(address);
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
    const auto place = places_.find(run->second.frames[index].call.address);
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
