// Tells whether a new call is really inside the open call that waits for untraced code.
//
// Untraced code may throw or jump past traced frames without any event, and other untraced code then calls
// traced code again. By its frame address alone that call can pass for a callback. What happens next to the
// waiting frame, and what its callee did before, usually settles it.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <span>

#include "runtime/core/word.h"
#include "tools/calls/frame.h"
#include "tools/calls/sites.h"

namespace calltape {

// The words that follow an event, as far as they are at hand.
struct Future {
  std::span<const runtime::Word> words;
  const SiteMap& sites;
};

// Frames between which an unwinding must end, if it is to leave `waiting` without an event.
struct Suspect {
  const Frame& waiting;
  uint32_t last_own_address;  // Up to here, an event shows an ordinary return from it.
  const Frame* outer;         // The nearest frame around it that also waits for untraced code, or null.
};

class Lookahead {
 public:
  // With `trusting`, all calls pass for callbacks without a look.
  explicit Lookahead(bool trusting = false) : trusting_(trusting) {}

  // Whether a trusting one would have given any other answer so far.
  [[nodiscard]] bool has_objected() const { return has_objected_; }

  // Saves asking is_callback().
  [[nodiscard]] bool is_known_to_call_back(const Callee& callee) const;

  // For a function that is entered deeper in the same stack. Leans to "yes".
  bool is_callback(const Suspect& suspect, uint32_t entered, const Future& future);

  // For a frame further down, once an unwinding is known to have ended in untraced code. Leans to "no".
  bool was_skipped(const Suspect& suspect, uint32_t entered, const Future& future) {
    const bool skipped = !trusting_ && fate_of(suspect, entered, future) == Fate::kSkipped;
    has_objected_ |= skipped;
    return skipped;
  }

  // For one that is entered elsewhere, as a handler on an alternate stack is. Leans to "no".
  static bool goes_on(const Frame& waiting, const Future& future);

  // Whether the next event at or above the frame is another call's. Leans to "no".
  static bool is_left(const Frame& frame, const Future& future);

  // The callee was seen to throw or jump without having called back.
  void note_unwinding(const Callee& callee) { habits_.try_emplace(callee.name, Habit::kUnwinds); }

  // Looking ahead may cost a fixed multiple of the words that are read.
  void earn(size_t words) { credit_ += 4 * static_cast<int64_t>(words); }

 private:
  enum class Habit : uint8_t { kCallsBack, kUnwinds };
  enum class Fate : uint8_t { kGoesOn, kSkipped, kUnclear };

  static constexpr size_t kFurthest = 1024;  // Words, for the questions that cost no credit.

  Fate fate_of(const Suspect& suspect, uint32_t entered, const Future& future);

  bool trusting_;
  bool has_objected_ = false;
  absl::flat_hash_map<NameId, Habit> habits_;
  int64_t credit_ = 1 << 20;
};

}  // namespace calltape
