#include "tools/page/timeline.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <malloc.h>

#include <algorithm>
#include <map>
#include <random>

#include "tools/page/findings.h"

namespace calltape {
namespace {

using testing::ElementsAre;

constexpr TimelineBudget kSmall = {.overview_calls = 1000, .surrounding_calls = 2000, .batch_calls = 256};
constexpr FunctionId kMain = 0;
constexpr FunctionId kHandle = 1;
constexpr FunctionId kStep = 2;
constexpr FunctionId kRare = 3;

// Feeds calls to a timeline. All threads share one clock.
class Player {
 public:
  explicit Player(size_t threads = 1, size_t functions = 64, TimelineBudget budget = kSmall)
      : stacks_(threads), timeline_(catalog_of(threads, functions), budget) {}

  void open(FunctionId function) {
    Call& call = stacks_[thread].emplace_back();
    call.function = function;
    call.thread = thread;
    call.depth = stacks_[thread].size() - 1;
    call.begin_ns = call.opened_ns = now_ns;
    timeline_.open(call);
  }
  Call close(int64_t after_ns = 1, std::optional<uint64_t> argument = std::nullopt) {
    Call call = stacks_[thread].back();
    stacks_[thread].pop_back();
    call.end_ns = now_ns += after_ns;
    CallValues values;
    if (argument) {
      Value& value = values.arguments.emplace_back();
      value.kind = Value::Kind::kUnsigned;
      value.name = "id";
      value.bits = *argument;
      call.values = &values;
    }
    timeline_.close(call);
    call.values = nullptr;
    return call;
  }
  void repeat(FunctionId function, size_t count, int64_t each_ns) {
    for (size_t i = 0; i < count; ++i) {
      open(function);
      close(each_ns);
    }
  }
  [[nodiscard]] size_t depth() const { return stacks_[thread].size(); }
  std::vector<ThreadTimeline> finish() { return timeline_.finish(); }

  ThreadId thread = 0;
  int64_t now_ns = 0;

 private:
  static Catalog catalog_of(size_t threads, size_t functions) {
    Catalog catalog;
    catalog.threads.resize(threads);
    catalog.functions.resize(functions);
    return catalog;
  }

  std::vector<std::vector<Call>> stacks_;
  Timeline timeline_;
};

const Span& slowest_of(const ThreadTimeline& timeline, FunctionId function) {
  const auto span = std::ranges::find_if(timeline.spans,
                                         [&](const Span& s) { return s.slowest && s.function == function; });
  if (span == timeline.spans.end()) throw std::logic_error("the slowest call is missing");
  return *span;
}

size_t count_around(const ThreadTimeline& timeline, const Span& inner) {
  return std::ranges::count_if(timeline.spans, [&](const Span& span) { return span.contains(inner); });
}

// The longest time within a range in which no kept call of kStep was open.
int64_t longest_hole(const ThreadTimeline& timeline, int64_t from_ns, int64_t to_ns) {
  int64_t longest = 0;
  for (const Span& span : timeline.spans) {
    if (span.function != kStep || span.end_ns < from_ns || span.opened_ns > to_ns) continue;
    longest = std::max(longest, span.opened_ns - from_ns);
    from_ns = span.end_ns;
  }
  return std::max(longest, to_ns - from_ns);
}

TEST(Timeline, KeepsAllOfATapeThatFits) {
  Player player;
  player.open(kMain);
  player.repeat(kStep, kSmall.overview_calls - 1, 0);
  player.close(1'000'000);
  const ThreadTimeline timeline = player.finish().front();
  ASSERT_EQ(timeline.spans.size(), kSmall.overview_calls);
  EXPECT_EQ(timeline.all_spans, kSmall.overview_calls);
  EXPECT_EQ(timeline.spans.front().inside, kSmall.overview_calls - 1);
  EXPECT_EQ(timeline.spans.back().ordinal, kSmall.overview_calls - 1);
  EXPECT_EQ(timeline.last_ns, 1'000'000);
}

TEST(Timeline, SpreadsTheOverviewOverTheWholeTape) {
  Player player;
  player.open(kMain);
  player.repeat(kStep, 200'000, 10);
  player.close();
  const ThreadTimeline timeline = player.finish().front();
  EXPECT_LE(timeline.spans.size(), kSmall.overview_calls + kSmall.surrounding_calls);
  EXPECT_EQ(timeline.all_spans, 200'001);
  EXPECT_LE(longest_hole(timeline, 0, player.now_ns), 2 * player.now_ns / int64_t{kSmall.overview_calls});
}

TEST(Timeline, ShowsTheSurroundingsAndValuesOfASlowestCall) {
  constexpr uint64_t kSlowRequest = 7000;
  Player player;
  player.open(kMain);
  for (uint64_t id = 0; id < 30'000; ++id) {
    player.open(kHandle);
    player.repeat(kStep, id == kSlowRequest ? 2000 : 10, 10);
    player.close(0, id);
  }
  player.close();
  const ThreadTimeline timeline = player.finish().front();
  const Span& slow = slowest_of(timeline, kHandle);
  EXPECT_EQ(slow.inside, 2000);
  EXPECT_EQ(timeline.values.at(slow.ordinal), "(id=7000)");
  EXPECT_EQ(timeline.values.at(slow.ordinal + slow.inside + 1), "(id=7001)");
  EXPECT_EQ(count_around(timeline, slow), 1);
  // The overview alone would leave holes of a fifth of the call.
  const int64_t length_ns = slow.length_ns();
  EXPECT_LE(longest_hole(timeline, slow.opened_ns - length_ns, slow.end_ns + length_ns), length_ns / 32);
  EXPECT_LE(timeline.values.size(), timeline.spans.size());
}

TEST(Timeline, KeepsTheNeighboursOfABriefSlowestCallAndOfTheEnd) {
  Player player;
  player.open(kMain);
  player.repeat(kStep, 50'000, 10);
  player.repeat(kRare, 1, 1);
  player.repeat(kStep, 50'000, 10);
  player.close();
  const ThreadTimeline timeline = player.finish().front();
  const Span* rare = &slowest_of(timeline, kRare);
  EXPECT_EQ((rare - 16)->ordinal, rare->ordinal - 16);
  EXPECT_EQ((rare + 16)->ordinal, rare->ordinal + 16);
  EXPECT_EQ(timeline.spans[timeline.spans.size() - 16].ordinal, timeline.all_spans - 16);
}

TEST(Timeline, KeepsEverySlowestCallOfRandomThreadsUnderItsCallers) {
  constexpr size_t kThreads = 5;
  constexpr size_t kFunctions = 3000;  // More than the budget has room for.
  std::mt19937 random(1);
  Player player(kThreads, kFunctions);
  std::map<FunctionId, Call> expected;
  const auto close = [&] {
    const Call call = player.close(random() % 1000 == 0 ? random() % 100'000 : random() % 20);
    const auto [best, added] = expected.try_emplace(call.function, call);
    if (call.end_ns - call.begin_ns > best->second.end_ns - best->second.begin_ns) best->second = call;
  };
  for (int step = 0; step < 300'000; ++step) {
    if (random() % 100 == 0) player.thread = random() % kThreads;
    random() % 24 >= player.depth() ? player.open(random() % kFunctions) : close();
  }
  for (player.thread = 0; player.thread < kThreads; ++player.thread) {
    while (player.depth() > 0) close();
  }

  const std::vector<ThreadTimeline> timelines = player.finish();
  size_t slowest_calls = 0;
  for (ThreadId thread = 0; thread < kThreads; ++thread) {
    std::vector<const Span*> stack;
    for (const Span& span : timelines[thread].spans) {
      while (!stack.empty() && !stack.back()->contains(span)) stack.pop_back();
      ASSERT_EQ(span.depth, stack.size());
      stack.push_back(&span);
      if (!span.slowest) continue;
      const Call& call = expected.at(span.function);
      EXPECT_EQ(std::tie(thread, span.opened_ns, span.end_ns),
                std::tie(call.thread, call.begin_ns, call.end_ns));
      ++slowest_calls;
    }
  }
  EXPECT_EQ(slowest_calls, expected.size());
}

TEST(Timeline, ShowsBothEndsOfDeepRecursion) {
  Player player;
  for (int level = 0; level < 100'000; ++level) {
    player.open(kHandle);
    player.now_ns += 10;
  }
  player.repeat(kRare, 1, 5);
  while (player.depth() > 0) player.close(10);
  player.repeat(kStep, 1000, 10);
  const ThreadTimeline timeline = player.finish().front();
  EXPECT_LE(timeline.spans.size(), kSmall.overview_calls + kSmall.surrounding_calls);
  EXPECT_EQ(timeline.spans[100].depth, 100);
  const Span* rare = &slowest_of(timeline, kRare);
  EXPECT_EQ(rare->depth, 100'000);
  EXPECT_EQ((rare - 16)->depth, 100'000 - 16);
}

TEST(Timeline, KeepsTheOutermostCallOfEachOfManyThreads) {
  constexpr size_t kThreads = 900;
  Player player(kThreads);
  for (player.thread = 0; player.thread < kThreads; ++player.thread) {
    for (int level = 0; level < 20; ++level) player.open(level == 0 ? kMain : kHandle);
  }
  player.now_ns += 1'000'000;
  for (player.thread = 0; player.thread < kThreads; ++player.thread) {
    while (player.depth() > 0) player.close();
  }
  size_t kept = 0;
  for (const ThreadTimeline& timeline : player.finish()) {
    ASSERT_FALSE(timeline.spans.empty());
    EXPECT_EQ(timeline.spans.front().function, kMain);
    kept += timeline.spans.size();
  }
  EXPECT_LE(kept, kSmall.overview_calls + kSmall.surrounding_calls);
}

TEST(Timeline, MemoryDoesNotGrowWithTheTape) {
  const auto in_use = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
  const size_t before = in_use();
  Player player;
  player.open(kMain);
  for (uint64_t id = 0; id < 300'000; ++id) {
    player.open(kHandle);
    player.close(10 + id / 100, id);  // Ever slower, so that the slowest call keeps changing.
  }
  EXPECT_LT(in_use(), before + 2'000'000);
}

TEST(LongestPaths, KeepParentsAndRenumberThem) {
  const std::vector<CallTreeNode> tree = {{.total_ns = 100},
                                          {.function = 1, .parent = 0, .total_ns = 10},
                                          {.function = 2, .parent = 0, .total_ns = 90},
                                          {.function = 3, .parent = 1, .total_ns = 10},
                                          {.function = 4, .parent = 2, .total_ns = 90}};
  std::vector<std::pair<FunctionId, uint32_t>> paths;
  for (const CallTreeNode& node : longest_paths(tree, 4)) paths.emplace_back(node.function, node.parent);
  EXPECT_THAT(paths, ElementsAre(std::pair(kNone, 0), std::pair(2, 0), std::pair(4, 1), std::pair(1, 0)));
}

}  // namespace
}  // namespace calltape
