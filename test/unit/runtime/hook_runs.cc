#include "test/unit/runtime/hook_runs.h"

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <random>
#include <span>
#include <utility>

namespace calltape::runtime {
namespace {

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

}  // namespace

uint64_t call_portable(const HookCall& call) {
  const auto tag = static_cast<uint64_t>(call.op == Op::kValue ? Tag::kValue : Tag::kEvent);
  return __calltape_hook(call.op, call.site + tag + test_bias, call.frame, call.value);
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

std::vector<Word> run(const std::vector<HookCall>& calls, uint32_t pace, uint64_t (*hook)(const HookCall&),
                      std::vector<uint8_t> switches, Module::Mode mode) {
  Target untraced{nullptr, kUntracedAddress, word_for_target(kUntracedAddress), 0};
  Target traced{&untraced, kTracedAddress, word_for_target(kTracedAddress), 0};
  std::atomic<Target*> bucket = &traced;
  __calltape_targets.buckets = &bucket;
  test_bias = switches.empty() ? 64 : 64 | Module::kChecked;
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
