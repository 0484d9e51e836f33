// Whether the loop or copy that ends a window can account for the window's time.
#pragma once

#include <cstdint>

#include "runtime/core/layout.h"
#include "runtime/core/word.h"

namespace calltape {

enum class WorkFit : uint8_t {
  kAccounts,
  kIfItStalls,  // Only if it waits for memory much of the time.
  kHardly       // Not even if it always does. Something else in the window is as likely to have stalled.
};

// `before_charge` is the word before the charge event. A long stretch of straight code has no note of its
// work.
constexpr WorkFit fit_of_work(runtime::Word before_charge, int64_t window_ns) {
  constexpr int64_t kNsOfSlowestInstruction = 32;
  if (!runtime::is_work_note(before_charge)) return WorkFit::kIfItStalls;
  const int64_t ns_of_each = window_ns / (runtime::most_work_of(before_charge) + CALLTAPE_BUDGET);
  return ns_of_each == 0                        ? WorkFit::kAccounts
         : ns_of_each < kNsOfSlowestInstruction ? WorkFit::kIfItStalls
                                                : WorkFit::kHardly;
}

}  // namespace calltape
