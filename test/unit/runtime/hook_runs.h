// Runs hooks on lists of calls, and stands in for their runtime. Needs no GoogleTest, so that it also serves
// the hooks of other processors, under an emulator.
#pragma once

#include <vector>

#include "runtime/module/interface.h"

namespace calltape::runtime {

inline constexpr size_t kSwitchCount = 1024;

struct HookCall {
  Op op;
  bool as_exit;
  uint64_t site;
  uintptr_t frame;
  uint64_t value;
};

// A hook is to take the site of its call plus this for the sum of its own number and the module's bias.
inline uint64_t test_bias = 0;

uint64_t call_portable(const HookCall& call);

std::vector<HookCall> random_calls(unsigned seed);

// All words, without the ticks of stamps, then what each call returned.
std::vector<Word> run(const std::vector<HookCall>& calls, uint32_t pace, uint64_t (*hook)(const HookCall&),
                      std::vector<uint8_t> switches = {}, Module::Mode mode = Module::Mode::kOn);

}  // namespace calltape::runtime
