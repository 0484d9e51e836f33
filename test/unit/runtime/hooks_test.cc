// Runs the assembly hooks and the portable ones on the same random calls.
#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <vector>

#include "test/unit/runtime/hook_runs.h"

namespace calltape::runtime {
namespace {

// The code around the call keeps clear of the red zone, and checks the registers that hooks must keep. It
// sets the module's bias so that its return address stands for the site.
#define CALL_HOOK(name, call)                                                                          \
  [&] {                                                                                                \
    uint64_t value = (call).value;                                                                     \
    uint64_t rcx = 1, rdx = 2, rsi = 3, rdi = 4; /* NOLINT(readability-isolate-declaration) */         \
    __calltape_module.bias = (call).site + test_bias;                                                  \
    asm volatile(                                                                                      \
        "lea 1f(%%rip), %%r11; add %%r11, %%r11; and $-8, %%r11; sub %%r11, (%6);"                     \
        "mov %0, %%r9; mov %5, %%r10; lea -128(%%rsp), %%rsp; call " name "; 1: lea 128(%%rsp), %%rsp" \
        : "+a"(value), "+c"(rcx), "+d"(rdx), "+S"(rsi), "+D"(rdi)                                      \
        : "r"((call).frame), "r"(&__calltape_module.bias)                                              \
        : "r9", "r10", "r11", "memory", "cc");                                                         \
    EXPECT_TRUE((rcx == 1 || (call).as_exit) && rdx == 2 && rsi == 3 && rdi == 4) << (name);           \
    return value;                                                                                      \
  }()

uint64_t call_assembly(const HookCall& call) {
  switch (call.op) {
    case Op::kEvent:
      if (call.as_exit) {
        const uint64_t rax = CALL_HOOK("__calltape_exit_framed", call);
        EXPECT_EQ(rax, call.value);
      } else {
        CALL_HOOK("__calltape_event_framed", call);
      }
      return 0;
    case Op::kStamped:
      return CALL_HOOK("__calltape_stamped_framed", call) ^ call.value;
    case Op::kBackIfDue:
      CALL_HOOK("__calltape_back_if_due_framed", call);
      return 0;
    case Op::kValue:
      return CALL_HOOK("__calltape_value", call) ^ call.value;
    case Op::kOut:
      CALL_HOOK("__calltape_out_framed", call);
      return 0;
    case Op::kCharge:
      CALL_HOOK("__calltape_charge_framed", call);
      return 0;
    default:
      return CALL_HOOK("__calltape_indirect_framed", call);
  }
}

TEST(Hooks, AssemblyWritesWhatThePortableHooksWrite) {
  for (const uint32_t pace : {kPaced, kExact}) {
    for (unsigned seed = 1; seed <= 3; ++seed) {
      const std::vector<HookCall> calls = random_calls(seed);
      const std::vector<Word> expected = run(calls, pace, call_portable);
      const std::vector<Word> actual = run(calls, pace, call_assembly);
      ASSERT_GT(expected.size(), calls.size() + 4 * Chunk::kWords);
      EXPECT_EQ(std::ranges::mismatch(actual, expected).in1 - actual.begin(), expected.size())
          << "seed " << seed;
    }
  }
}

TEST(Hooks, AssemblySkipsTheSitesThatThePortableHooksSkip) {
  std::mt19937 random(1);
  std::vector<uint8_t> switches(kSwitchCount);
  for (uint8_t& bits : switches) bits = random() % 2 == 0 ? Module::kSiteOff : 0;
  const std::vector<HookCall> calls = random_calls(4);
  const std::vector<Word> expected = run(calls, kPaced, call_portable, switches);
  EXPECT_GT(expected.size(), calls.size() + Chunk::kWords);
  EXPECT_LT(expected.size(), run(calls, kPaced, call_portable).size() - Chunk::kWords);
  EXPECT_EQ(run(calls, kPaced, call_assembly, switches), expected);
  for (const Module::Mode mode : {Module::Mode::kAsleep, Module::Mode::kEnded})
    EXPECT_EQ(run(calls, kPaced, call_assembly, switches, mode), std::vector<Word>(calls.size()));
}

TEST(Hooks, PacedEventsAreStampedOnceInAWindow) {
  const std::vector<HookCall> calls(6350, {Op::kEvent, false, 8, 0x7ffc0000, 0});
  const std::vector<Word> words = run(calls, kPaced, call_assembly);
  EXPECT_EQ(words.front(), event_word(8 + 64, 0x7ffc0000));
  EXPECT_EQ(std::ranges::count(words, stamp_word(0)), 6350 / (kWordsPerStamp - 1) + 1);
}

TEST(Hooks, TheEventAfterAnOutEventIsStamped) {
  const std::vector<Word> words =
      run({{Op::kOut, false, 0, 16, 0}, {Op::kEvent, false, 8, 8, 0}, {Op::kEvent, false, 16, 8, 0}}, kPaced,
          call_assembly);
  const std::vector<Word> expected = {
      event_word(64, 16), stamp_word(0), event_word(72, 8), stamp_word(0), event_word(80, 8), 0, 0, 0};
  EXPECT_EQ(words, expected);
}

}  // namespace
}  // namespace calltape::runtime
