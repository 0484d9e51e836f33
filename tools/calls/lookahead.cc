#include "tools/calls/lookahead.h"

#include <algorithm>
#include <cstdlib>

namespace calltape {

using abi::SiteKind;

bool Lookahead::is_known_to_call_back(const Callee& callee) const {
  const auto habit = habits_.find(callee.name);
  return trusting_ || callee.kind != CalleeKind::kOrdinary ||
         (habit != habits_.end() && habit->second == Habit::kCallsBack);
}

Lookahead::Fate Lookahead::fate_of(const Suspect& suspect, uint32_t entered, const Future& future) {
  const Frame& waiting = suspect.waiting;
  uint32_t callback = entered;
  bool in_callback = true;
  for (const runtime::Word word : future.words) {
    if (--credit_ < 0 || SiteMap::is_resumed(word)) break;
    const SiteInfo* site = future.sites.of_event(word);
    const uint32_t address = runtime::frame_of(word);
    const int64_t depth = depth_below(waiting.call.address, address);
    if (site == nullptr || std::abs(depth) >= kLargestStack) continue;
    if (depth > 0) {
      if (site->kind == SiteKind::kEnter && (!in_callback || depth_below(callback, address) <= 0)) {
        callback = address;
        in_callback = true;
      } else if (site->ends_call() && address == callback) {
        in_callback = false;
      }
      continue;
    }
    const bool own_event =
        depth == 0 && site->function == waiting.call.function && site->kind != SiteKind::kEnter;
    if (own_event && site->kind != SiteKind::kLanded) return Fate::kGoesOn;
    // An unwinding that began in a callback skips the frame just as well.
    if (in_callback) return Fate::kUnclear;
    if (waiting.leaving && depth_below(suspect.last_own_address, address) >= 0) return Fate::kGoesOn;
    // Traced code caught it before any untraced code could have.
    const bool caught_inside =
        site->kind == SiteKind::kLanded &&
        (suspect.outer == nullptr || depth_below(suspect.outer->call.address, address) > 0);
    return caught_inside ? Fate::kUnclear : Fate::kSkipped;
  }
  return Fate::kUnclear;
}

bool Lookahead::is_callback(const Suspect& suspect, uint32_t entered, const Future& future) {
  const Callee& callee = suspect.waiting.callee;
  const Fate fate = fate_of(suspect, entered, future);
  if (fate == Fate::kGoesOn) habits_[callee.name] = Habit::kCallsBack;
  if (fate == Fate::kSkipped) note_unwinding(callee);
  const bool called_back = fate == Fate::kGoesOn || !habits_.contains(callee.name);
  has_objected_ |= !called_back;
  return called_back;
}

bool Lookahead::goes_on(const Frame& waiting, const Future& future) {
  for (const runtime::Word word : future.words.first(std::min(kFurthest, future.words.size()))) {
    if (SiteMap::is_resumed(word)) break;
    const SiteInfo* site = future.sites.of_event(word);
    if (site != nullptr && runtime::frame_of(word) == waiting.call.address) {
      return site->function == waiting.call.function && site->kind != SiteKind::kEnter;
    }
  }
  return false;
}

bool Lookahead::is_left(const Frame& frame, const Future& future) {
  for (const runtime::Word word : future.words.first(std::min(kFurthest, future.words.size()))) {
    if (SiteMap::is_resumed(word)) break;
    const SiteInfo* site = future.sites.of_event(word);
    const int32_t depth = depth_below(frame.call.address, runtime::frame_of(word));
    if (site == nullptr || depth > 0 || depth <= -kLargestStack) continue;
    return depth != 0 || site->function != frame.call.function || site->kind == SiteKind::kEnter;
  }
  return false;
}

}  // namespace calltape
