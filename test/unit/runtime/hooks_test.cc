// Runs the assembly hooks and the portable ones on the same random calls, with this file as their runtime.
#include "runtime/core/hooks.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <random>
#include <span>
#include <utility>
#include <vector>

#include "runtime/module/interface.h"

namespace calltape::runtime {
namespace {

constexpr size_t kSwitchCount = 1024;
constexpr uintptr_t kTracedAddress = 0x401000;
constexpr uintptr_t kUntracedAddress = 0x402000;
constexpr uintptr_t kUnlistedAddress = 0x403000;

// One thread's ring, whose chunks are all kept.
struct Recording {
  using Area = std::unique_ptr<void, decltype(&std::free)>;
  Ring ring{};
  std::vector<Area> areas;
};

Recording* recording = nullptr;

struct TestPort {
  static Ring& ring() { return recording->ring; }
  static uint64_t ticks() { return 1; }
  static uintptr_t reserve(Ring& ring) { return std::exchange(ring.position, ring.position + sizeof(Word)); }
  static void went_out(Word stamp) { __calltape_thread.last_out = stamp; }
  static void put_slowly(Word word, uintptr_t /*slot*/) {
    recording->areas.emplace_back(std::aligned_alloc(area_bytes(1), area_bytes(1)), std::free);
    Chunk* chunk = new (chunk_at(recording->areas.back().get(), 0)) Chunk{};
    chunk->words[0] = word;
    ring().position = reinterpret_cast<uintptr_t>(&chunk->words[1]);
  }
};

Word word_for_target(uintptr_t address) {
  return target_word(address == kUntracedAddress ? Tag::kUntracedTarget : Tag::kTracedTarget, address);
}

struct HookCall {
  Op op;
  bool as_exit;
  uint64_t site;
  uintptr_t frame;
  uint64_t value;
};

uint64_t bias = 0;

// The code around the call keeps clear of the red zone, and checks the registers that hooks must keep. It
// sets the module's bias so that its return address stands for the site.
#define CALL_HOOK(name, call)                                                                          \
  [&] {                                                                                                \
    uint64_t value = (call).value;                                                                     \
    uint64_t rcx = 1, rdx = 2, rsi = 3, rdi = 4; /* NOLINT(readability-isolate-declaration) */         \
    __calltape_module.bias = (call).site + bias;                                                       \
    asm volatile(                                                                                      \
        "lea 1f(%%rip), %%r11; add %%r11, %%r11; and $-8, %%r11; sub %%r11, (%6);"                     \
        "mov %0, %%r9; mov %5, %%r10; lea -128(%%rsp), %%rsp; call " name "; 1: lea 128(%%rsp), %%rsp" \
        : "+a"(value), "+c"(rcx), "+d"(rdx), "+S"(rsi), "+D"(rdi)                                      \
        : "r"((call).frame), "r"(&__calltape_module.bias)                                              \
        : "r9", "r10", "r11", "memory", "cc");                                                         \
    EXPECT_TRUE(rcx == 1 && rdx == 2 && rsi == 3 && rdi == 4) << (name);                               \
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

uint64_t call_portable(const HookCall& call) {
  const auto tag = static_cast<uint64_t>(call.op == Op::kValue ? Tag::kValue : Tag::kEvent);
  return __calltape_hook(call.op, call.site + tag + bias, call.frame, call.value);
}

std::vector<HookCall> random_calls(unsigned seed) {
  std::mt19937_64 random(seed);
  std::discrete_distribution<size_t> pick_op({200, 2, 2, 20, 20, 20, 20});
  constexpr std::array kOps = {Op::kEvent,  Op::kStamped,   Op::kOut,  Op::kIndirect,
                               Op::kCharge, Op::kBackIfDue, Op::kValue};
  constexpr std::array kTargets = {kTracedAddress, kTracedAddress, kUntracedAddress, kUnlistedAddress};
  std::vector<HookCall> calls(40'000);
  for (HookCall& call : calls) {
    call = {kOps[pick_op(random)], random() % 2 == 0, random() % 1000 * 8, random() % (uint64_t{1} << 44) * 8,
            random() % 700};
    if (call.op == Op::kBackIfDue) call.value = random() % 8 == 0 ? 1 : 0;
    if (call.op == Op::kIndirect) call.value = kTargets[random() % kTargets.size()];
  }
  return calls;
}

// All words, without the ticks of stamps, then what each call returned.
std::vector<Word> run(const std::vector<HookCall>& calls, uint32_t pace, uint64_t (*hook)(const HookCall&),
                      std::vector<uint8_t> switches = {}, Module::Mode mode = Module::Mode::kOn) {
  Target untraced{nullptr, kUntracedAddress, word_for_target(kUntracedAddress)};
  Target traced{&untraced, kTracedAddress, word_for_target(kTracedAddress)};
  std::atomic<Target*> bucket = &traced;
  __calltape_targets.buckets = &bucket;
  bias = switches.empty() ? 64 : 64 | Module::kChecked;
  switches.resize(kSwitchCount);
  __calltape_module.switches = reinterpret_cast<uintptr_t>(switches.data());
  __calltape_module.mode = mode;
  Recording own;
  own.ring.pace = pace;
  own.ring.gate = kChunkBytes;
  recording = &own;
  __calltape_thread.ring = &own.ring;

  std::vector<Word> results(calls.size());
  std::ranges::transform(calls, results.begin(), hook);
  std::vector<Word> words;
  for (const Recording::Area& area : own.areas) {
    const Chunk& chunk = *chunk_at(area.get(), 0);
    for (const Word word : std::span(chunk.words.data(), used_words(chunk))) {
      words.push_back(tag_of(word) == Tag::kStamp ? stamp_word(0) : word);
    }
  }
  words.insert(words.end(), results.begin(), results.end());
  recording = nullptr;
  return words;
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

constinit thread_local calltape::runtime::ThreadLink __calltape_thread{};
constinit calltape::runtime::TargetTable __calltape_targets{};

uint64_t __calltape_runtime(calltape::runtime::Op op, calltape::runtime::Module* /*module*/,
                            calltape::runtime::Word word, uint64_t value) {
  using namespace calltape::runtime;
  using TestHooks = Hooks<TestPort>;
  if (op == Op::kEvent) TestHooks::event(word);
  if (op == Op::kStamped) TestHooks::stamped(word);
  if (op == Op::kValue) TestHooks::value(word);
  if (op == Op::kOut) TestHooks::out(word);
  if (op == Op::kCharge) TestHooks::charge(word, value);
  if (op == Op::kBackIfDue) TestHooks::back_if_due(word, value != 0);
  if (op == Op::kPut) TestPort::put_slowly(word, value);
  return (op == Op::kIndirect || op == Op::kNewTarget) && TestHooks::indirect(word, word_for_target(value))
             ? 1
             : 0;
}
