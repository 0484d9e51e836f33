// Whether the loop or copy that ends a window can account for the window's time.
#pragma once

#include <cstdint>

#include "runtime/core/layout.h"
#include "runtime/core/word.h"

namespace calltape {

// True if the work is too little, even if it always waits for memory. Something else in the window is then as
// likely to have stalled. `before_charge` is the word before the charge event. A long stretch of straight
// code has no note of its work.
constexpr bool is_beyond_work(runtime::Word before_charge, int64_t window_ns) {
  constexpr int64_t kNsOfSlowestInstruction = 32;
  return runtime::is_work_note(before_charge) &&
         window_ns / (runtime::most_work_of(before_charge) + CALLTAPE_BUDGET) >= kNsOfSlowestInstruction;
}

}  // namespace calltape
